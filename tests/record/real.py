"""Public data sets, in the folder that GKAT_DATA names. Those in `SLOW` need GKAT_SLOW=1 too."""

import shutil
from functools import partial

_PATHS = ("path", "edges", "nodes", "graphs", "features")
_ADMET = (
    *("ames", "bbb_martins", "caco2_wang", "dili", "half_life_obach", "herg", "ld50_zhu"),
    "lipophilicity_astrazeneca",
)
_FILES = {
    "formats/{}": ("dwt_592.mtx", "lesmis.gml", "political-books-network.graphml"),
    "graphs/{}.zip": (
        *("DD", "IMDB-BINARY", "INDUCED_CYCLE", "MUTAG", "NCI1", "PROTEINS", "MOTIF_CAVEMAN"),
        *("MOTIF_CIRCULAR_LADDER", "MOTIF_CYCLE", "MOTIF_GRID", "MOTIF_LADDER"),
    ),
    "nodes/{}.npz": (
        *("amazon_photo", "chameleon_filtered", "citeseer", "cora", "huangpu", "minesweeper"),
        *("pasadena", "tolokers"),
    ),
    "links/{}": ("NS.csv", "PB.csv", "Power.csv", "USAir.csv", "Yeast.csv", "ogbl_ddi.npz"),
    "large/com-dblp.{}.txt.gz": ("ungraph", "top5000.cmty"),
    "temporal/{}.csv.gz": ("bitcoin_otc", "college_msg"),
    "typed/{}.npz": ("acm", "dblp"),
}
_SETS = {form.format(n): {"path": form.format(n)} for form, names in _FILES.items() for n in names}


def _file(path, variant="", **options):
    _SETS[f"{path} {variant}".strip()] = {"path": path, **options}


def _tables(folder, edges, nodes, variant="", **options):
    files = {key: options.pop(key) for key in _PATHS if key in options}
    files = {key: f"{folder}/{name}" for key, name in {**files, "edges": edges}.items()}
    _SETS[f"{folder} {variant}".strip()] = {"nodes": f"{folder}/{nodes}", **files, **options}


_file("formats/polbooks.gml", target="value")
_file("nodes/chameleon_filtered.npz", "split 3", split=3, directed=True)
_file("temporal/bitcoin_otc.csv.gz", "directed", directed=True)

_ESOL = "measured log solubility in mols per litre"
_file("molecules/delaney-processed.csv", target=_ESOL, inputs=["Molecular Weight"])
_file("molecules/BBBP.csv", target="BBBP", split_by="scaffold")
_file("molecules/Lipophilicity.csv", target="exp")
_file("molecules/tox21.csv", target=["NR-AR", "NR-ER", "SR-p53"])
_file("molecules/biogen_adme.csv", target="LOG HLM_CLint (mL/min/kg)", id="Internal ID")
_file("molecules/hiv.csv.gz", target="HIV_active", split_column="split")
_file("molecules/zinc12k.csv.gz", target="y", split_column="split")
_file("molecules/peptides_func.csv.gz", target=["y0", "y9"], split_column="split")
for _name in _ADMET:
    for _part in "train_val", "test":
        _file(f"molecules/admet/{_name}/{_part}.csv.gz", smiles="Drug", target="Y")

_tables("tables/amazon_fraud", "edges.csv.gz", "nodes.csv.gz", target="fraud")
_tables(
    "tables/california_housing",
    "edges.csv.gz",
    "nodes.csv.gz",
    target="value",
    split_column="split",
)
_tables("tables/cora_text", "edges.csv", "nodes.csv.gz", target="label")
_tables(
    "tables/facebook_page_page",
    "facebook_edges.csv",
    "facebook_target.csv",
    features="facebook.json",
    target="page_type",
)
_tables("tables/lastfm_asia", "lastfm_asia_edges.csv", "lastfm_asia_target.csv", target="target")
_tables(
    "tables/openvaccine",
    "edges.csv.gz",
    "nodes.csv.gz",
    graphs="graphs.csv",
    id="pos",
    target="passes_quality_filter",
)
_tables(
    "tables/political_books",
    "political-books-edges.csv",
    "political-books-nodes.csv",
    target="political_ideology",
)
for _name in "3375wp", "6468rte", "6470rte", "6495rte", "6515rte":
    _tables(f"tables/power_grids/case{_name}", "branch.csv.gz", "bus.csv.gz", target="Va")
_tables(
    "tables/twitch_ENGB",
    "ENGB_edges.csv",
    "ENGB_target.csv",
    features="ENGB.json",
    target="mature",
    id="new_id",
)
_tables("tables/twitch_ENGB", "ENGB_edges.csv", "ENGB_target.csv", "without --id")
for _name in "2012", "2016":
    _tables("tables/us_county", "edges.csv", f"nodes_{_name}.csv", _name, target="income")


def _case(options, folder, data):
    return {key: data / value if key in _PATHS else value for key, value in options.items()}


def _linqs(folder, data):
    shutil.unpack_archive(data / "formats/cora_linqs.zip", folder)
    cora = folder / "cora"
    return {"edges": cora / "cora.cites", "nodes": cora / "cora.content", "target": "column_1435"}


def _nodes_alone(name, id, folder, data):
    """The ids of these tables overlap, so each is read by itself."""
    (folder / "edges.csv").write_text("source,target\n")
    files = {"nodes": data / f"temporal/f1/{name}.csv.gz", "edges": folder / "edges.csv"}
    return files | {"id": id, "ignore": ["positionText"] if "standings" in name else []}


_F1 = {
    "circuits": "circuitId",
    "constructor_results": "constructorResultsId",
    "constructor_standings": "constructorStandingsId",
    "constructors": "constructorId",
    "driver_standings": "driverStandingsId",
    "drivers": "driverId",
    "qualifying": "qualifyId",
    "races": "raceId",
    "results": "resultId",
    "status": "statusId",
}
CASES = {f"real/{name}": partial(_case, options) for name, options in _SETS.items()}
CASES |= {f"real/temporal/f1/{name}": partial(_nodes_alone, name, id) for name, id in _F1.items()}
CASES["real/formats/cora_linqs.zip"] = _linqs
_QUICK = ("delaney", "admet/dili", "admet/herg/test", "admet/caco2_wang/test")
SLOW = {n for n in CASES if "molecules/" in n and not any(quick in n for quick in _QUICK)}
SLOW |= {"real/graphs/DD.zip", "real/tables/openvaccine"}
