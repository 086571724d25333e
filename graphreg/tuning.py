"""The numbers that decide something statistical, each with its reason.

Limits on time and memory, the settings and priors of a solver, and the rules for reading cells stay beside their code.
"Without it" gives what was lost, in points, when the mechanism was switched off on real tables and
simulated shifts.
"""

from statistics import NormalDist

# Significance and relevance

#: How often chance alone may pass for a finding. A report divides it among its tests.
LEVEL = 0.01
#: A served model is checked on every batch, column by column, so each of those checks gets a thousandth.
ALARM_LEVEL = LEVEL / 1_000
#: The unit of relevance, as a share of a constant's loss. A smaller gain or cost is none, however significant.
NEGLIGIBLE = 0.0025
#: A change in a feed matters from here on. Less is lost in the noise of a column's worth.
MATTERS = 2 * NEGLIGIBLE
#: Adapting is advised from this gain on, since it means a new model to deploy.
WORTH_ADAPTING = 4 * NEGLIGIBLE
#: A trend in the label's rate is followed from this gain on. Less is not worth the risk that it turns.
WORTH_A_TREND = 8 * NEGLIGIBLE


def standard_errors(tests: int = 1, level: float = LEVEL) -> float:
    """Return by how many standard errors an estimate must stand out, if it is one of several tests.

    >>> round(standard_errors(), 2), round(standard_errors(10), 2)
    (2.33, 3.09)
    """
    return NormalDist().inv_cdf(1 - level / max(tests, 1))


# The split

#: The shares of the rows that are held out: as whole environments, or else as rows.
ENVIRONMENT_SHARE, ROW_SHARE = 0.25, 0.2
#: Of the other rows go with whole environments, so that an odd one does not decide alone. Without it, adapting loses
#: up to 14.
FAMILIAR_SHARE = 0.12
#: With fewer unordered environments, none is held out whole where a network may be trained. Always doing so takes half
#: as long again, and never doing so loses up to 4.
FEW_ENVIRONMENTS = 4
#: The share of returning ids that are held out whole all the same, so that a model is judged on strangers too.
NEW_IDS = 0.25
#: Of the rows: a value that is commoner will surely come again, and a split could not hold it on one side.
LARGEST_GROUP = 0.1
#: Of the texts with mixed labels that chance would give: with fewer, a text that recurs is one event.
AGREEING = 0.25
#: Of the rows: if more repeat an id, `check` does not take them for independent draws.
RECURRING = 0.1
#: An ordered environment's weight halves with each such share of the rows that came after it. Without it: 3.
HALF_LIFE = 0.3

# Target encoding

#: A share of each id's rows train with the id hidden, up to a number. From more, trees would learn the id anew from
#: its other traits.
ID_DROPOUT, MOST_DROPPED = 0.3, 8
#: The ridge on the weights of words. It is light, since the learner that follows sets how far to trust their sum.
BAG_RIDGE = 0.2
#: A word's scale grows by so many times what it alone tells, in the label's deviations. Without it: 3, on 700 reviews.
TELLING = 2.0
#: The deviations of the words' score, and of a text's topics, which set how hard a line's ridge holds them back. What
#: a few hundred texts teach seldom carries over in full. With a score of 1: 3, on 700 reviews.
BAG_SCALE, TOPIC_SCALE = 0.3, 0.04
#: The ids' effects are fitted beside the columns that each explain this share of the label's variance.
STRONG_COLUMN = 0.01

# Cutting a mechanism

#: The ridges of a propensity or an offset. The first leaves a cell of a few rows nearly its own rate.
PROPENSITY_RIDGES = (0.3, 3.0, 30.0)
#: A number is set at random by so many quantiles. Five would leave a tenth of a normal tie (Cochran, 1968).
QUANTILES = 12
#: There is no overlap where one side leaves under this share of the other's uncertainty, or where pairs of values that
#: never occur would make up the second share of the weighed rows.
DETERMINED, UNSEEN_PAIRS = 0.05, 0.1

# Finding shifts

#: Sizes of a shift once it is multiplied by the reach, in deviations. Above the first it outweighs any signal, and
#: below the second it is harmless. What lies between is both kept and removed. With the second alone: 24.
HARMFUL, HARMLESS = 1.2, 0.25
#: Deviations by which a direction must stand above its permutations. Twenty draws give their spread only roughly, and
#: a largest eigenvalue has a long tail, so this is more than `LEVEL` would ask of a normal statistic.
PERMUTATION_MARGIN = 4.0
#: A column that holds this much of a shift is dropped, and not projected. Without it, adapting loses up to 15.
OWN_SHIFT = 0.9
#: A direction parts two camps if it explains this much of them: a halved normal gives 0.64, and a uniform 0.75. It
#: replaces a shift of which it holds the second share. Without it: 1.6.
TWO_CAMPS, SAME_SHIFT = 0.85, 0.6

# Candidates

#: Times a constant's loss: where a line does so badly under stress, slower learners are not tried. Without the line
#: as a candidate of its own: 11.
HOPELESS = 1.5
#: The share of an output's variance that must follow what was projected out before rows are balanced. Without
#: balancing, a network loses 9, and the default blend gains 3.
LEAST_TRACE = 0.02
#: The penalty's weights, which are tried in turn, and the one for when it is asked for and none is enough. With a
#: single weight: 1.6.
PENALTY_WEIGHTS, LAST_WEIGHT = (10.0, 100.0, 1_000.0), 10_000.0
#: A candidate is of use if it keeps this share of what plain training gains. The penalty is tried where none of use
#: withstands the reach. Without that: 30, where many spreads shift at once.
LEAST_USE = 0.05
#: A network is tried where this share of the inputs is continuous. Among flags, it does not catch up with trees.
CONTINUOUS_SHARE = 0.9
#: The linear model's ridges. The first is scikit-learn's default. With the middle one alone: 1.1.
RIDGES = (1.0, 30.0, 1_000.0)
#: One odd environment can stop the boosting early, so a short run is tripled, up to so many rounds. Without it: 1.6.
SHORT_RUN = 40
#: The pull of a blend towards the learners' prior shares, when few independent parts are held out. Without it: 1.4.
PRIOR_PULL = 0.3
#: Of an output's deviation. With enough rows any shift is significant, but an exact constraint minds none below this.
EXACT_TOLERANCE = 0.05
#: The ridge beside each environment's intercept, which leaves a column little credit for following the base rate.
DRIFT_RIDGE = 10.0

#: The share of the loss by which a partition's own model must beat that of all. Its held-out rows are those of a few
#: users, and so noisier than their number says.
OWN_MODEL = 0.02

# Proposing a graph

#: A tie may move by this share of itself: ten times as much, the default reach, would just reverse it.
REVERSIBLE = 0.1
#: And by so many times its support more. In real tables the ties of valuable traits move about that much.
SUPPORT_EXCUSE = 3
#: The share of the label's variance that a move may explain, whatever its support. Real traits stay below it.
INEXCUSABLE = 0.06
#: A column that explains a smaller share of the label's variance does little harm even when its tie is reversed.
WEAK_TIE = 0.015
#: A column shifts beside the others if it accounts for this much heterogeneity, as a share of a constant's loss; for
#: the second share of what it adds to the fit; and for the third of all heterogeneity. Real tables spread that out.
JOINT_MOVE, JOINT_PRICE, JOINT_SHARE = 0.004, 0.03, 0.7
#: The share of such a column's variance that the others must explain. With less, its own tie would show the move.
FOLLOWS = 0.6
#: The label drifts only if the intercepts spread this far, in log-odds. Less is worth about 1% of the loss.
LEAST_DRIFT = 0.15
#: Of the intercepts' variance: columns stand in for the base rate from the first share on. Beyond the second, the
#: intercepts only offset columns that may move again. On electricity prices, that rule saves 43.
STAND_IN_SHARE, OFFSET_SHARE = 1 / 3, 1 / 4

# Adapting

#: Of the move that a new base rate explains: the misfit that is allowed, since no real anchor is exactly invariant.
ALLOWED_MISFIT = 0.08
#: Where a number drifts, new outputs may spread this many times as far as training's, and still give its intercept.
WIDER = 1.25
#: Training's weight on a column does more good than harm while its tie keeps half its strength. At twice, it is new.
LEAST_HELD, MOST_HELD = 0.5, 2.0
#: A timid anchor overstates every tie, which costs far more than to understate it. A weak one is off by up to this.
CAUTION = 0.25
#: Standard errors by which a freer correction must beat a simpler one in cross-validation. It is a choice, not a test.
SIMPLER_BY = 1.5

# Monitoring

#: Deviations by which rows may lie farther out than any training environment, and still be like them.
USUAL_MOVE = 0.1
#: What the graph says should stay put may move this many times as far as it did in training.
LEEWAY = 2.0
#: Of a constant's loss: a batch may do so much worse than training's worst, whose own loss was flattered.
WORSE = 0.05
#: A column is broken once it has lost this share of the cells that the emptiest training environment had.
LOST_CELLS = 0.25

# Warnings

#: A model that gives up this share of what plain training gains is called costly, and from the second on ruined.
HIGH_PRICE, RUINOUS = 0.4, 0.5
