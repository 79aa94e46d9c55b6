"""The molecule in which some atoms have become ordinary ones."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from rdkit import Chem, rdBase

from gkat.data.chem.smiles import as_written

_CARBON, _PLACE = 6, "place"


def analogue(smiles: str, atoms: Sequence[int]) -> str | None:
    """With these atoms, numbered as they are written, changed in turn. None if none can be."""
    molecule, changed = as_written(smiles), False
    for atom in molecule.GetAtoms():
        atom.SetIntProp(_PLACE, atom.GetIdx())
    with rdBase.BlockLogs():
        for place in atoms:
            index = next(a.GetIdx() for a in molecule.GetAtoms() if a.GetIntProp(_PLACE) == place)
            for draft in _drafts(molecule, index):
                with suppress(Chem.MolSanitizeException):
                    Chem.SanitizeMol(draft)
                    if draft.GetNumAtoms() and Chem.MolFromSmiles(Chem.MolToSmiles(draft)):
                        molecule, changed = draft, True
                        break
        return Chem.MolToSmiles(molecule) if changed else None


def _drafts(molecule: Chem.Mol, index: int) -> Iterator[Chem.RWMol]:
    """The smallest change first: to a carbon, to a saturated carbon, and to nothing."""
    atom = molecule.GetAtomWithIdx(index)
    others = [other.GetIdx() for other in atom.GetNeighbors()]

    def fresh() -> Chem.RWMol:
        draft = Chem.RWMol(molecule)
        Chem.Kekulize(draft, clearAromaticFlags=True)
        for own in map(draft.GetAtomWithIdx, [index, *others]):  # They take up hydrogens anew.
            own.SetNoImplicit(False)
            own.SetNumExplicitHs(0)
            own.SetNumRadicalElectrons(0)
        own = draft.GetAtomWithIdx(index)
        own.SetAtomicNum(_CARBON)
        own.SetFormalCharge(0)
        own.SetIsotope(0)
        return draft

    if atom.GetAtomicNum() != _CARBON or atom.GetFormalCharge():
        yield fresh()
    if any(bond.GetBondType() != Chem.BondType.SINGLE for bond in atom.GetBonds()):
        for bond in (draft := fresh()).GetAtomWithIdx(index).GetBonds():
            bond.SetBondType(Chem.BondType.SINGLE)
            bond.SetStereo(Chem.BondStereo.STEREONONE)
        yield draft
    draft = fresh()
    if len(others) == 2 and draft.GetBondBetweenAtoms(*others) is None:  # The chain stays whole.
        draft.AddBond(others[0], others[1], Chem.BondType.SINGLE)
    draft.RemoveAtom(index)
    if len(Chem.GetMolFrags(draft)) <= len(Chem.GetMolFrags(molecule)):  # A mixture is no analogue.
        yield draft
