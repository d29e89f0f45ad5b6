"""Steers a rover to each waypoint in turn."""

import math

import tagline

CLOSE_ENOUGH = 0.15

with tagline.Federate() as navigator:
    speed = navigator.options.parameters["speed"]
    waypoints = navigator.options.parameters["waypoints"]
    for event in navigator:
        match event:
            case tagline.Input("position", {"x": x, "y": y}) if waypoints:
                if math.dist((x, y), waypoints[0]) < CLOSE_ENOUGH:
                    print(f"reached {waypoints.pop(0)} at {event.time.total_seconds()} s")
                if waypoints:
                    heading = math.atan2(waypoints[0][1] - y, waypoints[0][0] - x)
                    navigator.send("order", {"drive": {"speed": speed, "heading": heading}})
                else:
                    navigator.send("order", "park")
