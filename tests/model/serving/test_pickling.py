import copy
import io
import pickle

import numpy as np
import pytest
import torch
from sklearn.base import clone

import graphreg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class OnlyEstimators(pickle.Unpickler):
    def find_class(self, module, name):
        assert module in ("graphreg.estimators", "graphreg.transformer") or not module.startswith(("graphreg", "torch"))
        return super().find_class(module, name)


@pytest.mark.parametrize("name", ["network", "blend of three classes", "adapted", "partitions", "users"])
def test_a_pickle_names_no_module_but_the_estimators(fitted, name, new, scores):
    model = copy.copy(fitted(name)).set_params(read_options=graphreg.ReadOptions(missing="Bern"))
    again = OnlyEstimators(io.BytesIO(pickle.dumps(model))).load()
    assert np.array_equal(scores(again, new), scores(model, new))
    assert (again.get_params(), str(again.summary_)) == (model.get_params(), str(model.summary_))


def test_a_pickled_transformer_names_no_inner_module_either(fitted, new):
    transformer = graphreg.GraphRegTransformer(fitted("linear").graphs, read_options=graphreg.ReadOptions(missing="f"))
    expected = transformer.fit(new).transform(new)
    again = OnlyEstimators(io.BytesIO(pickle.dumps(transformer))).load()
    assert np.array_equal(again.transform(new), expected)
    assert list(again.get_feature_names_out()) == list(transformer.get_feature_names_out())
    assert str(again.summary_) == str(transformer.summary_)


def test_a_pickle_keeps_the_encoder_that_was_fitted_and_a_copy_needs_no_pickle(fitted, new):
    graph, expected = fitted("linear").graphs, fitted("own encoder").predict_proba(new)
    changed = copy.deepcopy(fitted("own encoder")).set_params(encoder=torch.nn.Identity)
    assert np.array_equal(changed.predict_proba(new), expected)
    unnamed = graphreg.GraphRegClassifier([graph], encoder=torch.nn.Identity, epochs=1, constraint="none").fit(new)
    expected = unnamed.predict_proba(new)
    assert np.array_equal(pickle.loads(pickle.dumps(unnamed.set_params(encoder=None))).predict_proba(new), expected)
    assert pickle.loads(pickle.dumps(clone(unnamed))).graphs == [graph]
