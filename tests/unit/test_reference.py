from tools.reference import pages


def test_the_reference_pages_list_todays_commands_and_routes():
    for path, text in pages().items():
        assert path.read_text() == text, f"{path.name} is stale: run `python tools/reference.py`"
