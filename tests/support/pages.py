"""Finding things on a page as a person would: by their names."""


def click(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    """Press a dialog's button, and wait for the dialog to close."""
    dialog = page.get_by_role("dialog")
    click(dialog, name)
    dialog.wait_for(state="detached")


def fact(scope, name):
    """The value that stands beside a name."""
    return scope.locator(f'dt:text-is("{name}") + dd')


def rows(scope, table):
    return scope.get_by_role("table", name=table, exact=True).locator("tbody tr")
