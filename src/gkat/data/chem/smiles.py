"""From a SMILES string to the one molecule that all its spellings share."""

import re
from contextlib import suppress
from typing import Any

from rdkit import Chem, rdBase
from rdkit.Chem.rdCIPLabeler import AssignCIPLabels
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

# RDKit recurses along chains, and a far longer one would overflow its stack.
LONGEST = 5000
_CIP_STEPS = 200_000  # Symmetric cages take exponentially many.

_OUTPUT_ORDER = "_smilesAtomOutputOrder"  # Where MolToSmiles records the order that it wrote.

_STRICT: Any = Chem.SmilesParserParams()  # RDKit's stubs mistype its fields.
_STRICT.parseName = False  # Or `CC O` would be ethane with the name O.


class SmilesError(ValueError):
    """Its text completes the sentence "The SMILES ..."."""


def parse(text: str) -> tuple[Chem.Mol, str]:
    """The molecule, in canonical order and with R/S and E/Z labels, and its canonical SMILES."""
    with rdBase.BlockLogs():
        molecule = as_written(text)
        canonical = Chem.MolToSmiles(molecule)
        # Renumbering would not do: the rings found and the sums' rounding follow the spelling.
        if canonical != text:
            molecule = Chem.MolFromSmiles(canonical) or molecule
        if any(mark in canonical for mark in "@/\\"):
            with suppress(RuntimeError):  # Out of steps: the remaining centres stay unlabelled.
                AssignCIPLabels(molecule, maxRecursiveIterations=_CIP_STEPS)
        return molecule, canonical


def as_written(text: str) -> Chem.Mol:
    """The molecule with its atoms in the order of the text."""
    if len(text) > LONGEST:
        raise SmilesError(f"is longer than {LONGEST:,} characters")
    if not (text.isascii() and text.isprintable()):  # RDKit would stop there and keep the start.
        raise SmilesError("has a character that SMILES does not use")
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(text, _STRICT)
        if molecule is None or not molecule.GetNumAtoms():
            raise SmilesError(_fault(text))
    if ":" in text:
        for atom in molecule.GetAtoms():
            atom.SetAtomMapNum(0)
    return molecule


def written_atoms(text: str) -> tuple[list[int], list[str]]:
    """For each atom of `parse(text)`: its place in the text, from 0, and its element."""
    molecule = as_written(text)
    places = list(range(molecule.GetNumAtoms()))
    with rdBase.BlockLogs():
        canonical = Chem.MolToSmiles(molecule)
        if canonical != text and (again := Chem.MolFromSmiles(canonical)) is not None:
            places = [int(n) for n in re.findall(r"\d+", molecule.GetProp(_OUTPUT_ORDER))]
            if again.GetNumAtoms() < len(places):
                # An [H] that was kept for a bond's stereo mark goes if the mark meant nothing.
                places = _without_dropped(places, molecule, again)
    return places, [molecule.GetAtomWithIdx(place).GetSymbol() for place in places]


def _without_dropped(places: list[int], molecule: Chem.Mol, again: Chem.Mol) -> list[int]:
    left = iter(places)
    return [
        next(p for p in left if molecule.GetAtomWithIdx(p).GetAtomicNum() == atom.GetAtomicNum())
        for atom in again.GetAtoms()
    ]


def _fault(text: str) -> str:
    draft = None if " " in text else Chem.MolFromSmiles(text, sanitize=False)
    if draft is not None and (problems := Chem.DetectChemistryProblems(draft)):
        return f"is no valid molecule ({' '.join(problems[0].Message().split())})"
    return "does not parse"


def scaffold(molecule: Chem.Mol) -> str:
    """The rings and their linkers (Bemis and Murcko 1996), as SMILES; empty if it has no ring."""
    with rdBase.BlockLogs():
        return str(MurckoScaffoldSmiles(mol=molecule, includeChirality=False))
