"""Which recipe suits this data."""

from halflit.auto.recipe import Recipe, choose_recipe

__all__ = ["Recipe", "choose_recipe"]
