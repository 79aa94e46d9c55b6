"""What a model is told about each atom and bond.

The scales are fixed, not fitted, so that a rare element does not become a huge input.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import Lipinski, rdMolDescriptors, rdPartialCharges

from gkat.data.chem.smiles import stereo_groups_of

# Stored with a model. Raise it whenever a column is added, moved or rescaled.
VERSION = 1

_ELEMENTS = "H Li B C N O F Na Mg Al Si P S Cl K Ca Fe Cu Zn As Se Br Sn I Pt Hg".split()  # noqa: SIM905
_NUMBERS = [Chem.GetPeriodicTable().GetAtomicNumber(symbol) for symbol in _ELEMENTS]
_HYBRIDS = ("S", "SP", "SP2", "SP3", "SP3D", "SP3D2")
_BONDS = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
_RING_SIZES = range(3, 9)
# CIP labels, since RDKit's clockwise tag depends on the order in which neighbours were written.
_HANDS = {"R": 1, "r": 1, "Z": 1, "z": 1, "S": 2, "s": 2, "E": 2, "e": 2}
_LARGEST = 5.0


@dataclass(frozen=True, eq=False)
class Features:
    """Many molecules side by side. Each block of columns is float32, under its name."""

    sizes: np.ndarray
    """The number of atoms in each molecule."""
    pairs: np.ndarray
    """[2, bonds] atoms, numbered across the molecules."""
    atoms: dict[str, np.ndarray]
    bonds: dict[str, np.ndarray]


def featurise(molecules: Iterable[Chem.Mol]) -> Features:
    atoms, bonds, sizes, offset = [np.zeros((0, 18), np.float32)], [np.zeros((0, 6), int)], [], 0
    with rdBase.BlockLogs():
        for molecule in molecules:
            atoms.append(_atom_values(molecule))
            bonds.append(_bond_values(molecule, offset))
            sizes.append(molecule.GetNumAtoms())
            offset += sizes[-1]
    bond_values = np.concatenate(bonds).T
    return Features(
        np.array(sizes, np.int64),
        bond_values[:2].astype(np.int64),
        _atom_blocks(np.concatenate(atoms).T),
        _bond_blocks(bond_values[2:]),
    )


def _atom_blocks(values: np.ndarray) -> dict[str, np.ndarray]:
    element, degree, charge, hydrogens, hybrid, aromatic, mass, hand, partial = values[:9]
    logp, refractivity, polar, area, donor, acceptor, rings, ring_bits, radicals = values[9:]
    return {
        "element": _one_hot(element, _NUMBERS, other=True),
        "degree": _one_hot(degree.clip(max=5), range(6)),
        "charge": _one_hot(charge.clip(-2, 2), (-2, -1, 1, 2)),
        "hydrogens": _one_hot(hydrogens.clip(max=4), range(5)),
        "hybridisation": _one_hot(hybrid, [int(Chem.HybridizationType.names[n]) for n in _HYBRIDS]),
        "chirality": _one_hot(hand, (1, 2)) + _one_hot(hand, (-1, -2)) / 2,
        "aromatic": _column(aromatic),
        "radical": _column(radicals > 0),
        "donor": _column(donor),
        "acceptor": _column(acceptor),
        "in ring": _column(rings > 0),
        "in several rings": _column(rings > 1),
        "ring sizes": (ring_bits.astype(int)[:, None] >> _RING_SIZES & 1).astype(np.float32),
        "mass": _column(mass / 100),
        "logp": _column(logp * 2),
        "refractivity": _column(refractivity / 5),
        "polar area": _column(polar / 20),
        "area": _column(area / 10),
        # Gasteiger's method has no parameters for most metals, and gives NaN or infinity.
        "partial charge": _column(np.where(np.isfinite(partial), partial, 0) * 4),
    }


def _bond_blocks(values: np.ndarray) -> dict[str, np.ndarray]:
    kind, conjugated, in_ring, hand = values
    return {
        "type": _one_hot(kind, [int(Chem.BondType.names[name]) for name in _BONDS], other=True),
        "conjugated": _column(conjugated),
        "in ring": _column(in_ring),
        "stereo": _one_hot(hand, (1, 2)),
    }


def _one_hot(values: np.ndarray, known: Sequence[int], other: bool = False) -> np.ndarray:
    hot = values[:, None] == np.array(known)
    return (np.column_stack([hot, ~hot.any(axis=1)]) if other else hot).astype(np.float32)


def _column(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).clip(-_LARGEST, _LARGEST)[:, None]


def _hand(item: Chem.Atom | Chem.Bond) -> int:
    return _HANDS.get(item.GetProp("_CIPCode"), 0) if item.HasProp("_CIPCode") else 0


def _atom_values(molecule: Chem.Mol) -> np.ndarray:
    """[atoms, 18] raw values, in the order that `_atom_blocks` unpacks."""
    count = molecule.GetNumAtoms()
    rdPartialCharges.ComputeGasteigerCharges(molecule)
    atoms = [molecule.GetAtomWithIdx(i) for i in range(count)]  # GetAtoms is much slower.
    values = np.zeros((count, 18), np.float32)
    with np.errstate(over="ignore"):
        values[:, :9] = [
            (
                atom.GetAtomicNum(),
                atom.GetTotalDegree(),
                atom.GetFormalCharge(),
                atom.GetTotalNumHs(),
                int(atom.GetHybridization()),
                atom.GetIsAromatic(),
                atom.GetMass(),
                _hand(atom),
                atom.GetDoubleProp("_GasteigerCharge"),
            )
            for atom in atoms
        ]
    for _, centres in stereo_groups_of(molecule):
        values[centres, 7] *= -1  # Only half of a racemate has the label that is drawn.
    values[:, 9:11] = rdMolDescriptors._CalcCrippenContribs(molecule)
    values[:, 11] = rdMolDescriptors._CalcTPSAContribs(molecule)
    values[:, 12] = tuple(rdMolDescriptors._CalcLabuteASAContribs(molecule)[0])
    for column, pattern in ((13, Lipinski.HDonorSmarts), (14, Lipinski.HAcceptorSmarts)):
        values[[i for (i,) in molecule.GetSubstructMatches(pattern, maxMatches=count)], column] = 1
    rings, bits = [0] * count, [0] * count
    for ring in molecule.GetRingInfo().AtomRings():
        for i in ring:
            rings[i] += 1
            bits[i] |= 1 << min(len(ring), _RING_SIZES[-1])
    values[:, 15], values[:, 16] = rings, bits
    values[:, 17] = [atom.GetNumRadicalElectrons() for atom in atoms]
    return values


def _bond_values(molecule: Chem.Mol, offset: int) -> np.ndarray:
    """[bonds, 6]: the two atoms, then the raw values that `_bond_blocks` unpacks."""
    rows = [
        (
            bond.GetBeginAtomIdx() + offset,
            bond.GetEndAtomIdx() + offset,
            int(bond.GetBondType()),
            bond.GetIsConjugated(),
            bond.IsInRing(),
            _hand(bond),
        )
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    ]
    return np.array(rows, int).reshape(-1, 6)
