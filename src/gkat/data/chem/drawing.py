"""A molecule as chemists draw it, with shaded and numbered atoms."""

from collections.abc import Mapping

import numpy as np
from rdkit import rdBase
from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D

from gkat.data.chem.smiles import as_written

Colour = tuple[float, float, float]
_BOND_INCHES = 0.6
_SMALLEST, _LARGEST = np.array([3.5, 2.5]), np.array([13.0, 10.0])


def draw_molecule(smiles: str, colours: Mapping[int, Colour], dpi: int) -> bytes:
    """A PNG of the size that the molecule needs. Atoms are numbered as they are written."""
    molecule = as_written(smiles)
    with rdBase.BlockLogs():
        rdDepictor.Compute2DCoords(molecule, useRingTemplates=True)
        extent = np.ptp(molecule.GetConformer().GetPositions()[:, :2], axis=0) / 1.5 + 2
        inches = extent * min(_BOND_INCHES, *(_LARGEST / extent))
        drawer = rdMolDraw2D.MolDraw2DCairo(
            *(np.maximum(inches, _SMALLEST) * dpi).astype(int).tolist()
        )
        options = drawer.drawOptions()
        options.useBWAtomPalette()  # Colour stands for the weight.
        options.addAtomIndices = True
        options.fixedBondLength = _BOND_INCHES * dpi / 1.5
        options.minFontSize = options.maxFontSize = -1
        options.baseFontSize, options.annotationFontScale = 0.5, 0.8
        options.bondLineWidth, options.highlightRadius = dpi / 70, 0.42
        options.atomHighlightsAreCircles = True
        drawer.DrawMolecule(
            rdMolDraw2D.PrepareMolForDrawing(molecule, addChiralHs=False),
            highlightAtoms=list(colours),
            highlightBonds=[],
            highlightAtomColors=dict(colours),
        )
        drawer.FinishDrawing()
    return drawer.GetDrawingText()
