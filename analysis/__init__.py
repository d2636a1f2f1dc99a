"""Works on finished searches: replays, statistics, figures, circuits' dynamics and the papers' reports."""
