import pytest
import scipy.linalg
import torch

from gkat.kernels import Diffusion, Laplacian, PStepWalk, RegularizedLaplacian
from tests.reference import dense_adjacency, dense_w, error, random_graph

EYE = torch.eye(12, dtype=torch.float64)
FAMILIES = [
    (lambda **o: Diffusion(2.5, **o), lambda w: torch.tensor(scipy.linalg.expm(2.5 * w.numpy()))),
    (lambda **o: RegularizedLaplacian(0.6, 2, **o), lambda w: (EYE - 0.6 * w).matrix_power(-2)),
    (lambda **o: PStepWalk(0.7, 4, **o), lambda w: (EYE + 0.7 * w).matrix_power(4)),
    (lambda **o: PStepWalk(0.4, 10, **o), lambda w: (EYE + 0.4 * w).matrix_power(10)),
]


@pytest.mark.parametrize(("make", "matrix"), FAMILIES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.float64, 1e-13)])
def test_the_series_equals_the_matrix_function(make, matrix, dtype, tolerance):
    graph = random_graph(12, 14, dtype=dtype)
    assert error(make()(graph).to_dense(), matrix(dense_w(graph))) < tolerance


@pytest.mark.parametrize(("make", "matrix"), FAMILIES)
@pytest.mark.parametrize("options", [{}, {"spread": False, "stop": 0.25}])
def test_random_features_are_unbiased_on_and_off_the_diagonal(make, matrix, options):
    graph, runs = random_graph(12, 30), 500
    draws = torch.stack([make(walks=6, seed=s, **options)(graph).to_dense() for s in range(runs)])
    wanted = matrix(dense_w(graph))
    assert error(draws[0], wanted) > 0.02  # one draw is far off, so the mean shows something
    gap = (draws.mean(0) - wanted).abs()
    assert (gap <= 4.5 * draws.std(0) / runs**0.5 + 1e-3 * wanted.max()).all()
    assert gap.norm() < 0.04 * wanted.norm()


def test_laplacians():
    graph = random_graph(12, 25, dtype=torch.float64)
    a = dense_adjacency(graph)
    assert a.diag().any()
    assert error(Laplacian()(graph).to_dense(), EYE - dense_w(graph)) < 1e-13
    assert error(Laplacian(normalized=False)(graph).to_dense(), a.sum(1).diag() - a) < 1e-13


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Diffusion(100), "Lower t"),
        (lambda: RegularizedLaplacian(0.999), "Lower s or n"),
        (lambda: RegularizedLaplacian(1), r"s must lie in \(0, 1\)"),
        (lambda: PStepWalk(p=3, walks=8), "even p"),
    ],
)
def test_a_series_that_cannot_be_summed_is_refused(make, words):
    with pytest.raises(ValueError, match=words):
        make()
