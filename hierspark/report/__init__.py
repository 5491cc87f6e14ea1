"""Output for people: terminal text, progress messages and the HTML report. None of it needs Spark.

- Text: `summary` (an evaluation), `training` and `taxonomy`, all laid out by `terminal`.
- `verdict` words who won and what failed, for both the summary and the report.
- `progress` logs the stages of a job, and draws progress bars.
- `html` builds the report. It embeds `contents` and `taxonomy_map` as JSON, through `encoding`,
  and the scripts in `assets/` draw the page from that.

To add a section to the report, add its data in `contents.py`, and a function that draws it to the
list at the end of `assets/sections.js`. A new metric appears in the report by itself.
"""
