"""A molecule as chemists draw it, with shaded and numbered atoms."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdDepictor
from rdkit.Chem.Draw import rdMolDraw2D

from gkat.data.chem.smiles import as_written, parse

Colour = tuple[float, float, float]
_NUMBERS = 0.05, 0.2, 0.6
_BOND, _BOND_INCHES = 1.5, 0.6  # In RDKit's coordinates, and on the page.
_INLINE, _MOST_INLINE = (240, 130), 150  # pixels; atoms
_SMALLEST, _LARGEST = np.array([3.5, 2.5]), np.array([13.0, 10.0])


def draw_molecule(smiles: str, colours: Mapping[int, Colour], dpi: int) -> bytes:
    """A PNG of the size that the molecule needs. Atoms are numbered as they are written."""
    molecule = as_written(smiles)
    with rdBase.BlockLogs():
        rdDepictor.Compute2DCoords(molecule, useRingTemplates=True)
        _line_up(molecule)
        extent = np.ptp(molecule.GetConformer().GetPositions()[:, :2], axis=0) / _BOND + 2
        inches = extent * min(_BOND_INCHES, *(_LARGEST / extent))
        drawer = rdMolDraw2D.MolDraw2DCairo(
            *(np.maximum(inches, _SMALLEST) * dpi).astype(int).tolist()
        )
        options: Any = drawer.drawOptions()  # RDKit's stubs mistype its fields.
        options.useBWAtomPalette()  # Colour stands for the weight.
        options.addAtomIndices = True
        # Or a number beside NH would read as a count. Older releases have only the second.
        getattr(options, "setAtomNoteColour", options.setAnnotationColour)(_NUMBERS)
        options.fixedBondLength = _BOND_INCHES * dpi / _BOND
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


def inline_molecule(smiles: str) -> str:
    """A small SVG for a page, with nothing in it but paths."""
    with rdBase.BlockLogs():
        molecule, drawer = parse(smiles)[0], rdMolDraw2D.MolDraw2DSVG(*_INLINE)
        if molecule.GetNumAtoms() > _MOST_INLINE:
            return ""
        options: Any = drawer.drawOptions()
        options.fixedBondLength, options.bondLineWidth, options.clearBackground = 14, 1.2, False
        drawer.DrawMolecule(rdMolDraw2D.PrepareMolForDrawing(molecule))
        drawer.FinishDrawing()
    paths = "".join(re.findall(r"<path\b[^<>]*>", drawer.GetDrawingText()))
    paths = re.sub(
        r"class='[^']*'|stroke-line\w+:\w+;?|fill-rule:\w+;|\w+-opacity:1;?|\n", "", paths
    )
    box = "0 0 {} {}".format(*_INLINE)
    return f'<svg class="molecule" viewBox="{box}" role="img" aria-label="structure">{paths}</svg>'


def _line_up(molecule: Chem.Mol) -> None:
    """RDKit sets the components of a salt so close that their labels touch."""
    conformer, left = molecule.GetConformer(), 0.0
    for atoms in Chem.GetMolFrags(molecule):
        points = conformer.GetPositions()[list(atoms)]
        low, high = points.min(axis=0), points.max(axis=0)
        points += [left - low[0], -(low[1] + high[1]) / 2, 0]
        left += high[0] - low[0] + 1.6 * _BOND
        for atom, point in zip(atoms, points.tolist(), strict=True):
            conformer.SetAtomPosition(atom, point)
