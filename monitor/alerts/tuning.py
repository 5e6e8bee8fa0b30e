"""Every value that the detectors are tuned by, each with its reason.

A name in brackets is the scenario of `make bench-alerts` that needs the value. Times are minutes.
"""

import math

DAY = 1440
WEEK = 7 * DAY

# Steps. A thin model's minutes are gathered, and tested as one.

STEP_LABELS, STEP_ERRORS, STEP_PREDICTIONS = 20, 2, 50
"""Only errors are evidence of a drop, so a page waits for one more of them at most. [delays]"""
STEP_MINUTES = 120
"""However thin a model is, its first minute in each period of this length ends a step."""
FIRST_STEPS = 240
"""These are not gathered: a new baseline is fitted often, and needs every label. [early]"""

# The test.

ODDS_RATIOS = (1.3, 2.0, 4.0, 12.0)
"""A CUSUM is quickest for the size of drop that it looks for, so there are four. [delays]"""
MOST_PER_STEP = 4.0
"""No one step, however bad, is more than a part of the evidence: bursts do not page. [stress]"""
BATCH_MINUTES, BATCH_LABELS, BATCH_MOST_WORTH = 10, 100, 5
"""A regular batch counts as a minute for each so many minutes before it and labels in it."""
SHARE_STEP_WORTH = 2
"""A step of predictions that has gathered several minutes counts as so many. [shares]"""
LEAST_TRIALS = 0.2
"""A class is tested as if it had at least this share of its usual trials. In the hours when it is
absent, a stray false alarm is all of its trials, and is no fall to an F1 of 0. [year]"""
SUSPICIOUS = 3.0
"""From this much evidence on, a stream has an onset and its row commits nothing."""
GONE_AFTER = DAY
"""A stream that has had no trial for this long, such as a canary's, holds nothing up any more."""
RECOVERED, MOST_RECOVERY_PER_STEP = 5.0, 1.0
"""Six good steps at the least, so that a lull in an outage does not resolve it. For a share, they
are six good minutes, however those are gathered. [recovery]"""
LULL_SHARE = 0.5
"""An hour that usually has under this share of the errors says nothing of a recovery."""
LOWEST_LIMIT, HIGHEST_LIMIT = 0.005, 0.99
"""A perfect stream may still err now and then, and one that always fails is not watched."""

# The level.

ARM_AT = 300
"""Fewer labels give a bound so wide that it would be of no use."""
REFIT_GROWTH, SETTLED_REFIT_GROWTH = 1.1, 1.5
"""A row is fitted again when its labels have grown by the first. From `YOUNG_LABELS` on, its bounds
hardly move, and the second applies."""
FIT_GRID = ((1, 30), (5, 240), (20, 720), (60, math.inf))
"""Minutes between the chances to fit, each up to an age. Rows then share their fits."""
FREEZE_AT, FREEZE_AFTER = 10_000, WEEK
"""A level that went on learning would follow a slow fall down. [delays]"""
MARGIN_Z = 3.0
"""With thousands of streams, some baselines are lucky ones. [fleet, many-classes]"""
UNSEEN_DAY, UNSEEN_WEEK = 0.03, 0.015
"""The first hours may be the day's best, and the first days the week's. [rhythms]"""
YOUNG_LABELS = 5000
"""Under this, or in its first day, a row holds back what looks like a drop. [early, injection]"""
HOLD_BACK_Z, HOLD_BACK_CLASS_Z, HOLD_BACK_MARGIN = 2.0, 4.0, 0.03
"""How clear and how large that must be. There are many classes, so theirs must be clearer."""
BURST_VOLUME, BURST_Z = 8.0, 5.0
"""A minute this many times the usual size, and this unlike the level, is not learned. [blind]"""

# Gains. A block is as in the test of slow decay, but of each slice's own labels. [gains]

GAIN_BLOCKS, GAIN_LAPSES = 14, 4
"""Each half must beat the baseline, so one lucky version is no gain. The first and last must hold
half of the gain, as must all others but so many, which may be two weekends. [year]"""
GAIN_Z, GAIN_CLASS_Z = 3.0, 4.5
"""How clear it must be. There are many classes, and they are looked at every day."""
GAIN_CLASS_TOLERANCES = 2.5
"""What a class must gain, unless it is the headline. Versions differ more in it. [year]"""
GAIN_KEPT_Z = 2.0
"""A class that is this clearly worse keeps its level. Keeping more would keep their luck."""

# Corrections.

LATELY = 300
"""About so many of a stream's latest trials say whether a corrected baseline is the true one."""

# Late labels. [late]

PROMPT = 2
"""A label that takes no longer is not late."""
FIRST_PREDICTIONS, STILL_COMING = 0.15, 0.03
"""Delays are unknown while 3% of the latest labels are for the first 15% of the labeled time."""
HARDLY_ANY = 0.02
"""They are also unknown while right answers or the commonest class have this share of their due."""
UNEVEN_GAP, UNEVEN_Z = 0.1, 2.5
"""How far the share of errors that has come by some age must be from that of right answers, and
how clearly. Chance passes the second once in 100,000 looks."""
NEARLY_ALL = 0.99
"""The longest delay is the age by which this share of the labels has come, so no stray sets it."""
DELAYS_HALF_LIFE, DELAYS_LOOK_EVERY = 4 * WEEK, 256
"""An outage makes errors young for a while, which must be a small part of all that are known."""
SPREAD_OUT = 64
"""Labels that are spread over less hide nothing, and are too fresh to be called late."""
EARLY_ODDS = 3.0
"""Predictions whose labels so far have more times the usual odds of an error are not judged yet."""
LACKING_SHARE, LACKING_Z = 0.1, 3.0
"""Held predictions that lack this share of their usual labels, clearly, are not tested."""
COHORTS_KEPT, FEWEST_COHORTS = 15 * DAY, 4
"""Beyond the longest delay. Two weeks show how far healthy cohorts differ, weekends included."""

# A judge and its audits. [judges]

AUDITS_LOOK_EVERY, BLOCK_AUDITS, AUDIT_BLOCKS = 100, 25, 128
"""The first is in labels. A block has the second number of trusted ones at the least."""
AUDIT_SPANS, AUDIT_Z, AUDIT_RECOVERED_Z = (2, 4, 8, 16, 32, 64, 127), 4.0, 2.0
"""Spans are in blocks. Each is looked at with every block, so a page must be very sure."""
FEWEST_AGREEMENTS, SLIP_Z, SLIP_RECOVERED = 50, 3.7, 6.0
"""A source's agreement is compared across every block's start, with this many on either side."""
SLIP_AUDITS_A_DAY = 100
"""`SLIP_Z` is for up to so many. More audits are more looks, each of which may err by chance."""
SLIP_CONFIRMED_Z = 3.0
"""The same fall, with agreed and disputed audits each counted for their labels."""
JUDGES_PART = 0.5
"""A fall is the judge's if the audits leave less than this share of it to the model."""

# The estimate of F1. [estimate, real-rhythms, real-changes]

CALIBRATION_LABELS, SCORE_BLOCK_LABELS, SCORE_BLOCK_STEPS, SCORE_BLOCK_TRIALS = 1500, 100, 4, 10
"""Fewer labels follow a change sooner, and are noisier. A binary model's must hold positives."""
ESTIMATE_TEST_LABELS, ESTIMATE_ERRORS = 500, 12
"""It is checked on each so many labels, and its interval goes by the latest checks."""
ESTIMATE_BLOCK_EVENTS, ESTIMATE_BLOCK_MINUTES, ESTIMATE_BLOCK_TRIALS = 200, 15, 30
"""The least that a block of predictions has. The last is for a model whose positives are rare."""
ESTIMATE_BLOCKS, ESTIMATE_CALM_BLOCKS, ESTIMATE_ARM_AT = 2, 4, 1000
"""The blocks in a row that open a ticket and that end it, and the usual scores that arm it."""
ESTIMATE_MARGINS = ((DAY, 0.15), (WEEK, 0.1), (math.inf, 0.05))
"""Up to each age, the least fall that is clear. A young model's rhythms are still unknown."""
ESTIMATE_PAST_RECORD, ESTIMATE_HALF_LIFE = 1.5, 4 * WEEK
"""A fall must be so many times the most that a healthy block has shown, and that record fades."""
ESTIMATE_Z, ESTIMATE_FLOOR_Z = 1.0, 3.0
"""The first is for each block of a fall, and the second for all blocks under a floor together."""

# A baseline file. [test-set]

TEST_SET_Z = 2.0
"""In place of `MARGIN_Z` for the first labels, when few streams are tested and not for long."""
HEAD_START = 0.5
"""A model that is worse than it tested is so from its first label, and that is asked only once. So
the whole model's evidence starts at this share of the threshold."""

# The dispersion.

BLOCK_LABELS = 64
"""Long enough to hold a run of errors in thin traffic. [stress, starts]"""
UNSEEN_RUNS = 1500
"""A few hundred labels cannot show runs of errors, so this over their number is added. [starts]"""

# The hours.

HOUR_Z = 2.0
"""How clearly an hour must differ, and how far out its bound is. [real-rhythms, redrawn-rhythms]"""
HOUR_MARGIN = 0.02
"""By how much, unless it differs at `MARGIN_Z`. An hour raised by chance hides drops. [delays]"""
SLOT_ERRORS, SLOT_TRIALS = 3, 10
"""A half hour with fewer of both cannot differ clearly, so it is not kept."""
SLOT_EXPECTED = 0.1
"""Nor is one without a share's class or value, if it would usually hold fewer of that."""
OUTAGE_SHARE = 0.5
"""An hour that has under this share of the usual F1 is an outage, and never a rhythm. [blind]"""
LONGEST_RHYTHM = 3 * DAY
"""A long weekend. Trouble that lasts longer is not learned. [blind]"""

# Recurring dips. [dips]

DIP_SHARE = 0.5
"""Half hours that hold this share of the threshold are a dip. It ends on as much good news."""
DIP_TIMES, HIDDEN_DIP_TIMES = 3, 2
"""Two outages can begin at one hour by chance. A dip that first-week hours hide takes fewer."""
DAILY_DIPS_WITHIN, LONGEST_DAILY_DIP = 8 * DAY + DAY // 2, 2 * DAY // 3
"""The first holds three days of two weekends. A day must have some hours left that are healthy."""
DIPS_APART = 4 * 60
"""Two dips with less time between them are one."""
DIPS_KEPT = 3 * WEEK
"""Half hours are kept this long, and counted for as long after a page."""
DIP_LOOK_EVERY = 6 * 60
"""So there is a look between the end of a daily dip and the start of the next."""
DIP_Z, PEAK_Z = 1.0, 1.5
"""How far a bound is over its dips, and under their worst step. More would hide a bad night."""
OTHER_HOURS_SHARE = 1 / 3
"""If the other hours have lost this share of what a dip has, it is the worst of a lasting drop."""
REPORTED_DIP = 0.1
"""First-week hours that lose less F1 than this are an ordinary rhythm, and get no ticket."""
DAILY_DIP_GONE, WEEKLY_DIP_GONE = 7, 2
"""A pattern has gone after so many times without it. A daily one may come only on weekends."""

# New segment values. [weak-segments]

WEAK_LOOK_EVERY, WEAK_LABELS = 500, 3000
"""A value is looked at after the first number of its model's labels, until it has the second."""
WEAK_GROWTH = 1.5
"""It is judged again when its labels have grown by this much."""
STRAYS = 2
"""A value with no more labels than this is neither known nor new."""

# What a fall means.

FALLING_SHARE = 1 / 3
"""With this share of the threshold, the whole model counts as falling. [segments]"""
LOOK_AGAIN_OPEN, LOOK_AGAIN_FALLING = 2.0, 1.25
"""How much an inhibited slice's evidence must grow for another look, by the model's state."""
MIX_DOUBT_SHARE = 0.5
"""A first fall pages if this share of the threshold is left at today's class mix. [class-mix]"""
MIX_LABELS = 300
"""A changed mix is a ticket once it has lasted a whole day and this many labels. [mixes]"""
FOLLOWS_LABELS = 0.5
"""Predictions of a class follow the truth if its labels have risen by this share of their rise."""
NEW_VERSION_FOR = DAY
"""A version that had served for longer when a fall began, and than the fall has lasted, is old."""
STANDS_OUT_Z = 3.5
"""How clearly a slice must have lost more than the rest, among hundreds of slices. [segments]"""
WORSE_Z = 3.0
"""How clearly errors must have risen before an explanation blames the model."""
SHIFTED_Z = 4.0
"""How clearly some class's share must have moved, among hundreds of classes. [class-mix]"""
SHARED_LOSS, OVERLAP_Z, WANDER = 2 / 3, 2.5, 0.005
"""Two slices with this much of their loss in common have one cause. The others are how sure that
must be, and how far a healthy error rate wanders. [segments]"""
CONTAINED, SHARED_Z, APART_Z = 0.8, 0.5, 1.5
"""A slice with this share of its errors in another is a part of it. The estimate of shared errors
decides where it is this many deviations over the line, or under it. [segments]"""
TOGETHER_SHARE = 1 / 3
"""A slice began with a fall if its evidence covers this share of the time since. [segments]"""
MOSTLY = 2 / 3
"""The share of a loss that one cause must account for, to be called its cause."""
FEWEST_LABELS = 30
"""Fewer say nothing of a cause, and are no level to accept."""
THIN_BASELINE = 100
"""A slice's baseline with fewer labels is too thin to compare with."""
CHANGED_Z = 3.5
"""How clearly a level must have changed during an incident, at one of a hundred or so moments."""

# Versions. [rollouts]
STOPPED_MINUTES, STOPPED_EVENTS = 10, 20
"""A version has stopped after this long, once its share of the traffic would be this many."""
DRAINING = 5
"""Predictions this soon after an operator retires a version do not bring it back."""

# Slow decay. A block is as many whole days as give `DECAY_BLOCK_LABELS`. [decay]

DECAY_BLOCK_LABELS = 100
DECAY_ARM_AT, DECAY_FREEZE_AT = 14, 28
"""In blocks. Two weeks show each weekday twice."""
DECAY_LEARN_UNDER, DECAY_MOST_STEP, DECAY_THRESHOLD = 2.0, 2.0, 8.0
"""In deviations. It takes five bad blocks at the least, so a bad weekend is no decay."""
DECAY_MARGIN, DECAY_LEAST_SPREAD = 0.75, 0.002
"""The limit is this many deviations under the mean, and a deviation is at least that."""
FRESH_ERRORS_MARGIN, FRESH_ERRORS_LEAST_MARGIN = 1.0, 0.05
"""In deviations, and as a rate. It is a second test of the same days, so it looks only for a large
fall, of twice the second. [real-drops, real-changes]"""
DECAY_THIN_SHARE = 0.5
"""A block with under this share of the usual labels has its deviation widened to match."""
DECAY_TOLERANCE_SHARE = 0.25
"""Near an F1 of 1, the tolerance shrinks to this share of what is left."""

# Floors.

FLOOR_THRESHOLD, FLOOR_FIRST_DISPERSION = 19.2, 6.0
"""A floor has no margin, so it takes more evidence, and assumes noise at first. [floors]"""
FLOOR_HEADROOM = 0.005
"""Recovery needs room above the floor, even where the tolerance is 0."""
MACRO_Z, MACRO_RECOVERED_Z = 4.0, 3.0
"""A macro floor is looked at thousands of times. [macro-floor]"""
MACRO_BLOCK_LABELS = 50
MACRO_SPANS, MACRO_SETTLED_SPAN = (4, 8, 16, 32, 64, 128, 256, 512, 1024), 256
"""Spans are in blocks of so many labels. From the last figure on, a span's estimate is taken at its
word."""
MACRO_FEWEST_TRIALS = 10
"""A class with fewer counts as perfect, or two misses of a rare class would page."""

# Drift and new classes.

LOW_SHARE = 0.2
"""About this share of a model's first scores counts as low. [drift]"""
SEGMENT_TOLERANCES = 3
"""A segment value's share may rise by this many times `drift_tolerance`. [shares]"""
MISSING_FOR_GOOD = LONGEST_RHYTHM
"""A segment that has gone missing for this long is learned afresh, which ends its ticket."""
SWITCHED_SHARE = 0.05
"""A segment has switched when its only value falls to this share. [real-changes]"""
SPELL_LEEWAY = 3 * 60
"""Drift that recurs may begin this much earlier or later, and last this much longer. [year]"""
RATIO_PER_TOLERANCE = 40
"""The default `drift_tolerance` lets a class's share go three times past its record. [shares]"""
RATIO_SPANS = (1, 2, 4, 8, 16, 24)
"""In hours. A busy model is quick to tell, and a thin one needs most of a day."""
RATIO_FEWEST, RATIO_LOOK_EVERY, RATIO_RECOVERY_HITS = 500, 100, 20
"""In predictions. A span with fewer than the first cannot show a rare class."""
NEW_CLASS_TOLERANCE = 0.01
"""One junk label is no new class. [new-classes]"""
NEW_CLASS_HIGHEST_LIMIT = 0.9
"""Where nearly every class is seen only once, new ones are no news."""
NEW_CLASS_LULL_AFTER = 3 * 60
"""A class that has come for this long may be one of the daytime, so it must stay away for a day."""
NEW_CLASS_RETRY_GROWTH = 1.01
"""A fit that was put off is tried again after this much growth."""

# Input features. [features]

BLOCK_EVENTS, BLOCK_MINUTES, LONG_BLOCK_EVENTS = 50, 3, 500
"""A block has at least the first two, so one odd minute of a busy model is diluted."""
FEATURE_MARGIN, YOUNG_FEATURE_MARGIN = 0.15, 0.5
"""How far a block's share must be past its record. For a long block it is half as far."""
SHORTEST_STUCK_RUN, STUCK_GROWTH = 30, 3
"""A stuck run is longer than the first, and than this many times the longest so far."""
SCALE_MARGINS, YOUNG_SCALE_MARGIN = (1.25, 3.0), 20.0
"""A magnitude must leave its past range by that range's own ratio, kept between the first two."""
FEWEST_MAGNITUDES, MAGNITUDE_Z = 10, 3.0
"""A block's median is known only within an interval, which is wide for few or coarse numbers."""
FLIPPED_SHARE, UNSEEN_SIGN = 0.9, 0.001
"""A feature has flipped when the first share of a block has a sign that at most the second had."""
STEADY_DISTANCE = 0.5
"""A feature whose healthy blocks have been further from its usual values may change its sign."""
FEWEST_VANISHED = 15
"""A sparse feature has vanished from a long block that would have held this many of its values."""
VARYING_BLOCKS = 3
"""A step can touch two blocks. A feature with several values in this many in a row varies."""
CALENDAR_VALUES = 31
"""A feature with no more values may vary in a thin or shuffled file, and step in production."""
UNORDERED_TAIL = 0.05
"""Any hour's median may lie anywhere but in these tails of a file whose rows are in no order."""
CALM_EVENTS, CALM_BLOCKS = 1000, 10
"""A broken feature recovers after both."""
NOTICED_WITHIN = 15
"""A feature's change that is noticed this soon after an incident opens still belongs to it."""

# Fairness. [fairness]

FAIRNESS_Z, FAIRNESS_LOOK_EVERY = 4.0, 100
"""Groups are compared every so many labels, so each comparison must be very sure."""
FAIRNESS_TRIALS, FAIRNESS_HITS, FAIRNESS_MOST_TRIALS = 5000, 200, 1_000_000
"""Past both of the first two, or past the last, a rate's counts are halved."""

# What is said of a baseline.

SENSITIVITY_LABELS = 1000
"""The smallest detectable drop is for a day's labels, or this many if a day has fewer."""
BLIND_DROP = 0.2
"""A model that could not see this drop, or a slice this far under the rest, gets a warning."""

# Pockets and new traffic.

POCKET_Z = 4.2
"""How clearly a pocket must have fallen more than the rest, among thousands of pairs. [pockets]"""
POCKET_CONTRAST = 4
"""It must also have this many times the rest's extra errors for each label. [pockets]"""
PAIR_MARGIN, NARROWER_Z = 10.0, 3.0
"""Two conditions must have this much more deviance than the best one, and each must this clearly
add to the other. [pockets]"""
HALF_Z = 1.5
"""How clearly a pocket must stand out in each half of its time. [pockets]"""
POCKET_BLOCK_LABELS, POCKET_BLOCK_MINUTES, POCKET_BLOCKS = 500, 120, 24
"""A block has at least so many labels and minutes. A pocket is looked for in the latest few."""
POCKET_HINT_Z = 1.0
"""How clearly the whole model's errors must be up, for a search to be worth its cost. [pockets]"""
POCKET_TICKET_Z, POCKET_LEAST_RISE, POCKET_RECOVERED_Z = 5.5, 0.15, 1.5
"""How clearly, and how far, a pocket's error rate must rise to open a ticket by itself, and how
clearly it must be back under the half of that rise. [pockets]"""
POCKETS_FOLLOWED, POCKET_KEPT = 4, 8 * DAY
"""So many fallen pockets are remembered, until they have been healthy for so long. [pockets]"""
ENOUGH_BEFORE = 1000
"""With fewer healthy labels from production, a baseline file's are taken if it has more."""
LOOK_EVERY, LOOK_GROWTH = 3, 0.25
"""An incident is looked at again once it is older by so many minutes, and by this share."""
FAR_TOLERANCES = 0.2
"""The share that is far out may rise by this many times `drift_tolerance`, as it is a fifth of the
share that is out. [embeddings]"""
ENCODER_BLOCK, NEW_ENCODER_SHARE, OLD_ENCODER_SHARE = 50, 0.2, 0.05
"""An encoder is new once the first share of so many embeddings has one other length, and is gone
once at most the second has."""
