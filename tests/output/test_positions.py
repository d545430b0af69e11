"""Places as latitude and longitude."""

import pytest

from segeval.geo.crs import describe_position, latitude_longitude, parse_crs


@pytest.mark.parametrize(
    ("x", "y", "crs", "said"),
    [
        (500_000, 0, "EPSG:32633", "0.00000° N, 15.00000° E"),  # the zone's central meridian
        (190.5, -17.25, "EPSG:4326", "17.25000° S, 169.50000° W"),
        (10, 20, "+proj=longlat +R=3396190", ""),  # Mars
        (10, 20, 'LOCAL_CS["site",UNIT["metre",1]]', ""),
        (10, 20, None, ""),
    ],
)
def test_a_position_is_in_degrees_only_if_it_is_on_the_earth(x, y, crs, said):
    assert describe_position(*latitude_longitude(x, y, crs and parse_crs(crs))) == said
