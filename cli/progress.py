"""The progress display's old place."""

from ..searches.progress import progress_bar as progress_bar
