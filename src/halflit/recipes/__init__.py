"""Which algorithm and defaults suit this data."""

from halflit.recipes.recipe import Recipe, choose_recipe
from halflit.recipes.setup import Options, Setup, choose

__all__ = ["Options", "Recipe", "Setup", "choose", "choose_recipe"]
