"""What trees are told about a whole molecule. Stored models depend on each column and its place."""

import numpy as np
import polars as pl
from rdkit import Chem, rdBase
from rdkit.Chem import Descriptors, rdFingerprintGenerator, rdReducedGraphs
from scipy.sparse import csr_array

from gkat.data.chem.smiles import SmilesError, parse

# Spelt out, since RDKit's own list changes with its releases.
_QUICK = """
SPS MolWt HeavyAtomMolWt ExactMolWt NumValenceElectrons NumRadicalElectrons MaxPartialCharge
MinPartialCharge MaxAbsPartialCharge MinAbsPartialCharge FpDensityMorgan1 FpDensityMorgan2
FpDensityMorgan3 Chi0 Chi0n Chi0v Chi1 Chi1n Chi1v Chi2n Chi2v Chi3n Chi3v Chi4n Chi4v HallKierAlpha
Kappa1 Kappa2 Kappa3 LabuteASA PEOE_VSA1 PEOE_VSA10 PEOE_VSA11 PEOE_VSA12 PEOE_VSA13 PEOE_VSA14
PEOE_VSA2 PEOE_VSA3 PEOE_VSA4 PEOE_VSA5 PEOE_VSA6 PEOE_VSA7 PEOE_VSA8 PEOE_VSA9 SMR_VSA1 SMR_VSA10
SMR_VSA2 SMR_VSA3 SMR_VSA4 SMR_VSA5 SMR_VSA6 SMR_VSA7 SMR_VSA8 SMR_VSA9 SlogP_VSA1 SlogP_VSA10
SlogP_VSA11 SlogP_VSA12 SlogP_VSA2 SlogP_VSA3 SlogP_VSA4 SlogP_VSA5 SlogP_VSA6 SlogP_VSA7 SlogP_VSA8
SlogP_VSA9 TPSA FractionCSP3 HeavyAtomCount NHOHCount NOCount NumAliphaticCarbocycles
NumAliphaticHeterocycles NumAliphaticRings NumAmideBonds NumAromaticCarbocycles
NumAromaticHeterocycles NumAromaticRings NumAtomStereoCenters NumBridgeheadAtoms NumHAcceptors
NumHDonors NumHeteroatoms NumHeterocycles NumRotatableBonds NumSaturatedCarbocycles
NumSaturatedHeterocycles NumSaturatedRings NumSpiroAtoms NumUnspecifiedAtomStereoCenters Phi
RingCount MolLogP MolMR fr_Al_COO fr_Al_OH fr_Al_OH_noTert fr_ArN fr_Ar_COO fr_Ar_N fr_Ar_NH
fr_Ar_OH fr_COO fr_COO2 fr_C_O fr_C_O_noCOO fr_C_S fr_HOCCN fr_Imine fr_NH0 fr_NH1 fr_NH2 fr_N_O
fr_Ndealkylation1 fr_Ndealkylation2 fr_Nhpyrrole fr_SH fr_aldehyde fr_alkyl_carbamate
fr_alkyl_halide fr_allylic_oxid fr_amide fr_amidine fr_aniline fr_aryl_methyl fr_azide fr_azo
fr_barbitur fr_benzene fr_benzodiazepine fr_bicyclic fr_diazo fr_dihydropyridine fr_epoxide fr_ester
fr_ether fr_furan fr_guanido fr_halogen fr_hdrzine fr_hdrzone fr_imidazole fr_imide fr_isocyan
fr_isothiocyan fr_ketone fr_ketone_Topliss fr_lactam fr_lactone fr_methoxy fr_morpholine fr_nitrile
fr_nitro fr_nitro_arom fr_nitro_arom_nonortho fr_nitroso fr_oxazole fr_oxime fr_para_hydroxylation
fr_phenol fr_phenol_noOrthoHbond fr_phos_acid fr_phos_ester fr_piperdine fr_piperzine fr_priamide
fr_prisulfonamd fr_pyridine fr_quatN fr_sulfide fr_sulfonamd fr_sulfone fr_term_acetylene
fr_tetrazole fr_thiazole fr_thiocyan fr_thiophene fr_unbrch_alkane fr_urea
""".split()  # noqa: SIM905
_SLOW = """
MaxAbsEStateIndex MaxEStateIndex MinAbsEStateIndex MinEStateIndex qed BCUT2D_MWHI BCUT2D_MWLOW
BCUT2D_CHGHI BCUT2D_CHGLO BCUT2D_LOGPHI BCUT2D_LOGPLOW BCUT2D_MRHI BCUT2D_MRLOW AvgIpc BalabanJ
BertzCT Ipc EState_VSA1 EState_VSA10 EState_VSA11 EState_VSA2 EState_VSA3 EState_VSA4 EState_VSA5
EState_VSA6 EState_VSA7 EState_VSA8 EState_VSA9 VSA_EState1 VSA_EState10 VSA_EState2 VSA_EState3
VSA_EState4 VSA_EState5 VSA_EState6 VSA_EState7 VSA_EState8 VSA_EState9
""".split()  # noqa: SIM905
_LARGE = 60
"""Atoms, beyond which the slow descriptors and the pharmacophore pairs are left at 0."""
_BUCKETS, _PAIRS = 1 << 16, 315
_RING_SIZES = range(3, 20)  # of the largest ring, one-hot. The last stands for all larger ones.
SCALARS = len(_RING_SIZES) + len(_QUICK) + len(_SLOW)
"""The columns before the pharmacophore pairs."""


def describe(smiles: pl.Series) -> tuple[np.ndarray, csr_array]:
    """Dense descriptors, and hashed Morgan counts of radius 2. An unreadable row has zeros."""
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=_BUCKETS)
    values, counts = np.zeros((len(smiles), SCALARS + _PAIRS), np.float32), list[dict[int, int]]()
    with rdBase.BlockLogs():
        for row, text in zip(values, smiles, strict=True):
            try:
                molecule = parse(text or "")[0]
            except SmilesError:
                counts.append({})
                continue
            counts.append(morgan.GetCountFingerprint(molecule).GetNonzeroElements())
            found = np.nan_to_num(_descriptors(molecule)).clip(-1e30, 1e30).round(6)
            row[: len(found)] = found
    entries = [n for own in counts for n in own.values()], [b for own in counts for b in own]
    starts = np.cumsum([0, *map(len, counts)])
    return values, csr_array((*entries, starts), (len(smiles), _BUCKETS), np.float32)


def _descriptors(molecule: Chem.Mol) -> list[float]:
    small, rings = molecule.GetNumAtoms() <= _LARGE, molecule.GetRingInfo().AtomRings()
    names = _QUICK + _SLOW if small else _QUICK
    largest = min(max(map(len, rings), default=0), _RING_SIZES[-1])
    values = [10.0 * (size == largest) for size in _RING_SIZES]
    values += [_value(name, molecule) for name in names]
    return [*values, *(rdReducedGraphs.GetErGFingerprint(molecule) if small else ())]


def _value(name: str, molecule: Chem.Mol) -> float:
    try:
        return getattr(Descriptors, name)(molecule)
    except (ValueError, RuntimeError, ArithmeticError):  # It has no parameters for such an atom.
        return 0.0
