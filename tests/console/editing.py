"""Steps in the editor's forms, whose controls are named by their rows' ids."""

import re


def rows_of(page, name):
    """The names of a list's rows, such as `stages[3f9c0a1b77de]`, from the top."""
    actions = (button.get("value", "") for button in page.find("button"))
    return [action.removeprefix("remove ") for action in actions if re.fullmatch(rf"remove {name}\[\w+\]", action)]


async def save_row(page, name, index, /, **fields):
    return await page.save({f"{rows_of(page, name)[index]}.{field}": value for field, value in fields.items()})


async def choose(page, side, **typed):
    choices = {radio.get("name"): side for radio in page.find("section[@class='card stack questions']//input")}
    return await page.submit("Save with these choices", **choices, **typed)
