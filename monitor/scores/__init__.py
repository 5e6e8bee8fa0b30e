"""Pure functions over counts. An undefined score is NaN here and None in reports."""
