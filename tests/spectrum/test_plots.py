import numpy as np
import pytest

import cfjax
from cfjax import plots, spectrum
from tests.oracles import assert_close


def test_curves_hold_the_responses_and_names_stay_text(shop, tmp_path):
    ideal, fitted = spectrum.ideal_response(*shop, rank=8), cfjax.fit(shop[0], "popular")
    curves = {"$\\bad$": cfjax.JGCF(), "fitted": fitted, "cube": lambda x: 2 * x**3}
    figure = plots.responses(curves, ideal)
    jacobi, measured, cube = figure.axes[0].lines
    response = cfjax.JGCF().filter().response
    assert_close(jacobi.get_ydata(), response(jacobi.get_xdata()) / response(1.0))
    assert_close(cube.get_ydata(), cube.get_xdata() ** 3)
    assert np.nanmax(measured.get_xdata()) == pytest.approx(1, abs=1e-4)
    assert len({line.get_linestyle() for line in figure.axes[0].lines}) == 3
    figure.savefig(tmp_path / "picture.png")
    with pytest.raises(cfjax.InputError, match="Fit it"):
        plots.responses({"GF-CF": cfjax.GFCF()})
    with pytest.raises(cfjax.InputError, match="no curve"):
        plots.training_curves({"Popular": fitted})


def test_a_band_is_never_pooled_with_its_mirror():
    values, gains = np.array([1, 0.8, 0.6, 0.3, 0.2, 0.1]), np.array([1, 0.8, 0.6, 0.1, 0.2, 0.3])
    ideal = spectrum.Response(np.r_[values, -values[::-1]], np.r_[gains, -gains[::-1]])
    assert_close(ideal.bands().correlation, [1, -1, -1, 1])  # pooled, the middle would be 0.71
    titles = [panel.get_title() for panel in plots.correlations(ideal, (-0.4, 0.4)).axes]
    assert titles == ["λ from -0.4 to 0: r = -1.00", "λ from 0 to 0.4: r = -1.00"]


def test_jgcfs_halves_add_up_to_alpha():
    stop, band = plots.jgcf_bands(cfjax.JGCF(alpha=0.3)).axes[0].lines
    assert_close(stop.get_ydata() + band.get_ydata(), np.full(401, 0.3))


def test_the_launcher_draws_every_picture(python, shop, tmp_path):
    shop[0].to_frame().to_csv(tmp_path / "log.csv", index=False)
    flags = [f"--data={tmp_path}/log.csv", "--models=lightgcn", "--rank=16", f"--out={tmp_path}"]
    assert "correlation" in python("-m", "experiments.spectrum", *flags).stdout
    assert len(list(tmp_path.glob("*.png"))) == 8
