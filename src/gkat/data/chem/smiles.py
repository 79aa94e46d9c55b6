"""From a SMILES string to the one molecule that all its spellings share."""

import re
from contextlib import suppress
from typing import Any

from rdkit import Chem, rdBase
from rdkit.Chem.rdCIPLabeler import AssignCIPLabels
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

from gkat.data.chem.salts import parent

# RDKit recurses along chains, and a far longer one would overflow its stack.
LONGEST = 5000
_CIP_STEPS = 200_000  # Symmetric cages take exponentially many.

_OUTPUT_ORDER = "_smilesAtomOutputOrder"  # Where MolToSmiles records the order that it wrote.

_STRICT: Any = Chem.SmilesParserParams()  # RDKit's stubs mistype its fields.
_STRICT.parseName = False  # Or `CC O` would be ethane with the name O.


class SmilesError(ValueError):
    """Its text completes the sentence "The SMILES ..."."""


def parse(text: str, stereo_groups: bool = True) -> tuple[Chem.Mol, str]:
    """The molecule, in canonical order and with R/S and E/Z labels, and its canonical SMILES.

    Without `stereo_groups`, a racemate is the enantiomer that is drawn.
    """
    with rdBase.BlockLogs():
        molecule = _as_mixture(as_written(text), text) if stereo_groups else as_written(text)
        canonical = _spelling(molecule) if stereo_groups else Chem.MolToSmiles(molecule)
        # Renumbering would not do: the rings found and the sums' rounding follow the spelling.
        if canonical != text:
            molecule = Chem.MolFromSmiles(canonical) or molecule
        if any(mark in canonical for mark in "@/\\"):
            with suppress(RuntimeError):  # Out of steps: the remaining centres stay unlabelled.
                AssignCIPLabels(molecule, maxRecursiveIterations=_CIP_STEPS)
        return molecule, canonical


def _as_mixture(molecule: Chem.Mol, text: str) -> Chem.Mol:
    """With only the stereo groups that say how several centres lie to each other.

    An AND or an OR group of CXSMILES stands for its mirror image as well, so a centre that is
    alone in one has no known configuration.
    """
    if "|" not in text:
        return molecule
    mixture, groups = Chem.RWMol(molecule), []
    members = stereo_groups_of(molecule)
    if not members and re.search(r"[|,]r[|,]", text):  # All its centres are relative.
        centres = [atom.GetIdx() for atom in molecule.GetAtoms() if atom.GetChiralTag()]
        members = [(Chem.StereoGroupType.STEREO_AND, centres)]
    for kind, atoms in members:
        if kind == Chem.StereoGroupType.STEREO_ABSOLUTE:
            continue
        if len(atoms) == 1:
            mixture.GetAtomWithIdx(atoms[0]).SetChiralTag(Chem.ChiralType.CHI_UNSPECIFIED)
        elif atoms:
            groups.append(Chem.CreateStereoGroup(kind, mixture, atoms))
    mixture.SetStereoGroups(groups)
    return mixture


def stereo_groups_of(molecule: Any) -> list[tuple[Any, list[int]]]:
    """The kind and the atoms of each. RDKit's stubs mistype them."""
    groups = molecule.GetStereoGroups()
    return [(each.GetGroupType(), [atom.GetIdx() for atom in each.GetAtoms()]) for each in groups]


def _spelling(molecule: Chem.Mol) -> str:
    """RDKit writes the same member of a group whichever was drawn."""
    if not molecule.GetStereoGroups():
        return Chem.MolToSmiles(molecule)
    fields = Chem.CXSmilesFields.CX_ENHANCEDSTEREO
    return Chem.MolToCXSmiles(molecule, Chem.SmilesWriteParams(), fields)


def from_mol_block(record: str) -> str:
    """The SMILES of a record of an SDF file."""
    with rdBase.BlockLogs():
        molecule = Chem.MolFromMolBlock(record)
        if molecule is None:
            raise SmilesError(_problem(Chem.MolFromMolBlock(record, sanitize=False)))
        if not molecule.GetNumAtoms():
            raise SmilesError("has no atoms")
        return _spelling(molecule)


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
    molecule = _as_mixture(as_written(text), text)
    places = list(range(molecule.GetNumAtoms()))
    with rdBase.BlockLogs():
        canonical = _spelling(molecule)
        if canonical != text and (again := Chem.MolFromSmiles(canonical)) is not None:
            if molecule.GetStereoGroups():  # RDKit writes a copy, and records no order.
                places = list(molecule.GetSubstructMatch(again))
            else:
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
    return _problem(None if " " in text else Chem.MolFromSmiles(text, sanitize=False))


def _problem(draft: Chem.Mol | None) -> str:
    if draft is not None and (problems := Chem.DetectChemistryProblems(draft)):
        return f"is no valid molecule ({' '.join(problems[0].Message().split())})"
    return "does not parse"


def scaffold(molecule: Chem.Mol) -> str:
    """The rings and their linkers (Bemis and Murcko 1996), as SMILES; empty if it has no ring.

    Those of a salt or a solvate are its parent compound's.
    """
    with rdBase.BlockLogs():
        return str(MurckoScaffoldSmiles(mol=parent(molecule), includeChirality=False))
