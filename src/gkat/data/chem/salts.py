"""The parent compound of a salt or a solvate."""

from functools import cache

from rdkit import Chem
from rdkit.Chem.MolStandardize import rdMolStandardize

# Counter-ions and solvents that may be larger than the compound, or have a ring where it has none.
_PARTNERS = {
    "tosylate": "Cc1ccc(cc1)S(=O)(=O)O",
    "besylate": "OS(=O)(=O)c1ccccc1",
    "napsylate": "OS(=O)(=O)c1ccc2ccccc2c1",
    "napadisylate": "OS(=O)(=O)c1cccc2c(cccc12)S(=O)(=O)O",
    "camsylate": "CC1(C)C2CCC1(CS(=O)(=O)O)C(=O)C2",
    "edisylate": "OS(=O)(=O)CCS(=O)(=O)O",
    "triflate": "OS(=O)(=O)C(F)(F)F",
    "lauryl sulfate": "CCCCCCCCCCCCOS(=O)(=O)O",
    "pamoate": "OC(=O)c1cc2ccccc2c(Cc2c(O)c(cc3ccccc23)C(=O)O)c1O",
    "xinafoate": "OC(=O)c1ccc2ccccc2c1O",
    "picrate": "Oc1c(cc(cc1[N+](=O)[O-])[N+](=O)[O-])[N+](=O)[O-]",
    "benzoate": "OC(=O)c1ccccc1",
    "salicylate": "OC(=O)c1ccccc1O",
    "mandelate": "OC(C(=O)O)c1ccccc1",
    "hippurate": "OC(=O)CNC(=O)c1ccccc1",
    "saccharinate": "O=C1NS(=O)(=O)c2ccccc12",
    "dibenzoyltartrate": "OC(=O)C(OC(=O)c1ccccc1)C(OC(=O)c1ccccc1)C(=O)O",
    "trifluoroacetate": "OC(=O)C(F)(F)F",
    "oxalate": "OC(=O)C(=O)O",
    "maleate or fumarate": "OC(=O)C=CC(=O)O",
    "succinate": "OC(=O)CCC(=O)O",
    "adipate": "OC(=O)CCCCC(=O)O",
    "malate": "OC(=O)CC(O)C(=O)O",
    "tartrate": "OC(=O)C(O)C(O)C(=O)O",
    "citrate": "OC(=O)CC(O)(CC(=O)O)C(=O)O",
    "gluconate": "OCC(O)C(O)C(O)C(O)C(=O)O",
    "lactobionate": "OCC(O)C(OC1OC(CO)C(O)C(O)C1O)C(O)C(O)C(=O)O",
    "stearate": "CCCCCCCCCCCCCCCCCC(=O)O",
    "meglumine": "CNCC(O)C(O)C(O)C(O)CO",
    "tromethamine": "NC(CO)(CO)CO",
    "lysine": "NCCCCC(N)C(=O)O",
    "arginine": "NC(=N)NCCCC(N)C(=O)O",
    "benzathine": "C(NCc1ccccc1)CNCc1ccccc1",
    "dicyclohexylamine": "N(C1CCCCC1)C1CCCCC1",
    "triethylamine": "CCN(CC)CC",
    "tetrabutylammonium": "CCCC[N+](CCCC)(CCCC)CCCC",
    "toluene": "Cc1ccccc1",
    "benzene": "c1ccccc1",
    "dioxane": "C1COCCO1",
    "tetrahydrofuran": "C1CCOC1",
}


def parent(molecule: Chem.Mol) -> Chem.Mol:
    """Its largest organic part that is no usual counter-ion or solvent, as a free acid or base."""
    if len(Chem.GetMolFrags(molecule)) == 1:
        return molecule
    parts = Chem.GetMolFrags(molecule, asMols=True, sanitizeFrags=False)
    return max(map(_uncharged, parts), key=_rank)


def _uncharged(part: Chem.Mol) -> Chem.Mol:
    neutral = rdMolStandardize.Uncharger().uncharge(part)
    Chem.SanitizeMol(neutral, catchErrors=True)
    return neutral


def _rank(part: Chem.Mol) -> tuple[bool, bool, int, str]:
    smiles = Chem.MolToSmiles(part, isomericSmiles=False)
    organic = any(atom.GetAtomicNum() == 6 for atom in part.GetAtoms())
    return organic, smiles not in _partners(), part.GetNumHeavyAtoms(), smiles


@cache
def _partners() -> set[str]:
    return {Chem.CanonSmiles(smiles) for smiles in _PARTNERS.values()}
