"""From a SMILES string to the one molecule that all its spellings share."""

from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

# Insulin takes 900. RDKit recurses along chains, and a far longer one would overflow its stack.
LONGEST = 5000

_STRICT = Chem.SmilesParserParams()
_STRICT.parseName = False  # Or `CC O` would be ethane with the name O.


class SmilesError(ValueError):
    """Its text completes the sentence "The SMILES ..."."""


def parse(text: str) -> tuple[Chem.Mol, str]:
    """The molecule, with its atoms and bonds in canonical order, and its canonical SMILES."""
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
        canonical = Chem.MolToSmiles(molecule)
        # Renumbering would not do: bond order, and so rounding, would still follow the spelling.
        return Chem.MolFromSmiles(canonical) or molecule, canonical


def _fault(text: str) -> str:
    draft = None if " " in text else Chem.MolFromSmiles(text, sanitize=False)
    if draft is not None and (problems := Chem.DetectChemistryProblems(draft)):
        return f"is no valid molecule ({' '.join(problems[0].Message().split())})"
    return "does not parse"


def scaffold(molecule: Chem.Mol) -> str:
    """The rings and their linkers (Bemis and Murcko 1996), as SMILES; empty if it has no ring."""
    with rdBase.BlockLogs():
        return str(MurckoScaffoldSmiles(mol=molecule, includeChirality=False))
