import models
import pytest

from pyjvm_torch import jclass
from pyjvm_torch.testing import Tolerance, assert_same_input

# Android rounds the resized picture to 8 bits, and one level is 0.0175 after normalising.
# It also interpolates coarsely, which shows in the few pixels along sharp edges.
RESIZED = Tolerance(atol=0.035, share=0.02)


def test_the_app_feeds_the_model_what_python_does(pyjvm_android, pyjvm_assets):
    photo = pyjvm_assets / "sunset.jpg"
    tensor = jclass("com.example.photos.Preprocessing").toTensor(pyjvm_android.bitmap(photo))
    assert_same_input(tensor, models.preprocess(photo), RESIZED)


def test_the_app_scores_a_photo_as_python_does(pyjvm_android, pyjvm_assets):
    photo = pyjvm_assets / "sunset.jpg"
    classifier = jclass("com.example.photos.Classifier")(pyjvm_android.context)
    expected = models.build()(models.preprocess(photo))[0].tolist()
    assert list(classifier.scores(pyjvm_android.bitmap(photo))) == pytest.approx(expected, abs=0.005)
