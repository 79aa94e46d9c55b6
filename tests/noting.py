from gkat.notes import collect_notes


def noted(function, *arguments, **options):
    """What a call returns, and the texts of the notes that it makes."""
    with collect_notes() as notes:
        result = function(*arguments, **options)
    return result, [note.text for note in notes]
