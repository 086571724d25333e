"""The penalty by the route that a fit takes: on rows whose environments and strata are codes already."""

from graphreg.penalties.batch import Batch
from graphreg.penalties.inputs import as_features
from graphreg.penalties.measure import Measure
from graphreg.stats.strata import Codes


def dependence(features, e, strata, *, environments, strata_count, distance="mmd", process_group=None, weight=None):
    features = as_features("representation", features)
    batch = Batch.coded(features, Codes(e, environments), Codes(strata, strata_count), weight, process_group)
    return batch.measured(Measure(distance), features)
