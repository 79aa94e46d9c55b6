"""Where the rules leave more than one recipe, the validation rows decide."""

from dataclasses import replace

import torch

from gkat.training.display import Display
from gkat.training.ensemble import Member, train_member
from gkat.training.problem import Problem
from gkat.training.recipe import Recipe


def pick(
    problem: Problem, recipes: list[Recipe], device: torch.device, display: Display
) -> tuple[Recipe, Member | None]:
    """The recipe to use and, if choosing it took that, its trained network."""
    recipe, member = recipes[0], None
    if len(recipes) > 1 and problem.validated:
        members = [_try(problem, one, device, display) for one in recipes]
        errors = [one.error for one in members]
        best = errors.index(min(errors))
        reason = f"Of {len(recipes)} recipes that were tried, it had the lowest validation error."
        recipe = replace(recipes[best], reasons=[*recipes[best].reasons, reason])
        member = members[best]
    elif len(recipes) > 1:
        reason = f"There are no validation rows to choose by, so it is the first of {len(recipes)}."
        recipe = replace(recipe, reasons=[*recipe.reasons, reason])
    display.recipe(recipe, problem.choices.settings)
    return recipe, member


def _try(problem: Problem, recipe: Recipe, device: torch.device, display: Display) -> Member:
    display.line("Try", recipe.describe())
    with display.epochs(recipe.epochs, validated=True) as on_epoch:
        member = train_member(problem, recipe, 0, device, on_epoch)
    last = member.history[-1]
    display.line("", f"val error {member.error:.4f} in epoch {last.best:,} of {last.number:,}")
    return member
