"""The peer that a chemist runs first: extra trees on RDKit's descriptors and Morgan counts.

It shares no code with gkat's own trees.
"""

import time

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors, rdFingerprintGenerator
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor


def fit(smiles, problem, peer):
    start, predictions = time.process_time(), []
    x, options = features(smiles, peer), {"n_estimators": peer.epochs, "random_state": problem.seed}
    for target, y in zip(problem.targets, problem.data.y.T, strict=True):
        rows = problem.train[~np.isnan(y[problem.train])]
        if target.classes:
            model = ExtraTreesClassifier(**options).fit(x[rows], y[rows])
            predictions.append(model.predict_proba(x))
        else:
            model = ExtraTreesRegressor(max_features=0.3, **options).fit(x[rows], y[rows])
            predictions.append(target.values(model.predict(x)))
    course = {"epochs": peer.epochs, "best_epoch": peer.epochs, "capped": False}
    return {"seconds": time.process_time() - start, **problem.scores(predictions), **course}


def features(smiles, peer):
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=peer.channels)
    x = np.zeros((len(smiles), peer.channels + len(Descriptors.descList) * peer.descriptors))
    with rdBase.BlockLogs():
        for row, text in zip(x, smiles, strict=True):
            if (molecule := Chem.MolFromSmiles(text or "")) is None:
                continue
            row[: peer.channels] = morgan.GetCountFingerprintAsNumPy(molecule)
            if peer.descriptors:
                row[peer.channels :] = [*Descriptors.CalcMolDescriptors(molecule, np.nan).values()]
    return np.nan_to_num(x).clip(-1e30, 1e30).astype(np.float32)
