"""MuJoCo as an engine."""

from collections.abc import Sequence
from itertools import chain
from math import hypot
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np

from sim_harness.physics.engine import BodyState, foot_damping_n_s_m, surfaces
from sim_harness.physics.solids import Box, HeightField, Hull, Solid
from stochd.model.description import GRAVITY_M_S2, Robot
from stochd.model.layout import Quaternion, Vec3
from stochd.model.links import FOOT_GROUPS, Link
from stochd.model.mjcf import links_mjcf
from stochd.model.rotations import rotate
from stochd.model.urdf import words

IMPEDANCE_RATIO = 30  # friction is this much stiffer than the contact, or a standing foot would creep
FASTEST = 100.0  # m/s or rad/s, as in PyBullet; without a limit, a violent enough tumble diverges
_BODY = 1  # after the world
_STATE = ("qpos", "qvel", "qacc_warmstart", "mocap_pos", "mocap_quat", "eq_active")


class MujocoEngine:
    def __init__(self, robot: Robot, links: Sequence[Link], step_s: float) -> None:
        self._robot, self._links, self._step_s = robot, _about_the_centre_of_mass(links), step_s
        self._model: Any = None
        self._data: Any = None
        self._pushed = False

    def close(self) -> None:
        pass

    def lay(self, solids: Sequence[Solid]) -> None:
        """A compiled model cannot gain a geom, so a new model takes over the old one's state."""
        kept = {name: getattr(self._data, name).copy() for name in _STATE} if self._data else {}
        # The old one is freed first, with its views, or the heap would spread a little with each laying.
        self._model = self._data = None
        self._positions = self._speeds = self._torques = self._armatures = np.zeros(0)
        self._model = model = mujoco.MjModel.from_xml_string(tostring(self._mjcf(solids), encoding="unicode"))
        for index, solid in enumerate(solids):
            if isinstance(solid.shape, HeightField):
                heights_m = solid.shape.heights_m
                model.hfield(f"ground{index}").data[:] = heights_m.T / max(heights_m.max(), 1e-9)
        self._soften_feet()
        self._data = mujoco.MjData(model)
        for name, values in kept.items():
            getattr(self._data, name)[:] = values
        # Views, since each look-up of an array costs more than its use.
        self._positions, self._speeds = self._data.qpos, self._data.qvel
        self._torques, self._armatures = self._data.qfrc_applied[6:], model.dof_armature[6:]
        self._state: tuple[list[float], list[float]] = self._positions.tolist(), self._speeds.tolist()

    def step(
        self, torques_n_m: Sequence[float], armatures_kg_m2: Sequence[float]
    ) -> tuple[Sequence[float], Sequence[float]]:
        self._torques[:], self._armatures[:] = torques_n_m, armatures_kg_m2
        mujoco.mj_step(self._model, self._data)
        if self._pushed:
            self._data.xfrc_applied[_BODY], self._pushed = 0.0, False
        positions, speeds = self._state = self._positions.tolist(), self._speeds.tolist()
        if hypot(*speeds) > FASTEST:
            self._speeds.clip(-FASTEST, FASTEST, out=self._speeds)
        return positions[7:], speeds[6:]

    def body(self) -> BodyState:
        p, v = self._state
        orientation = p[3], p[4], p[5], p[6]
        return (p[0], p[1], p[2]), orientation, (v[0], v[1], v[2]), rotate(orientation, (v[3], v[4], v[5]))

    def push(self, force_n: Vec3, at_m: Vec3) -> None:
        (x, y, z), (fx, fy, fz) = at_m - self._positions[:3], force_n
        self._data.xfrc_applied[_BODY] = fx, fy, fz, y * fz - z * fy, z * fx - x * fz, x * fy - y * fx
        self._pushed = True

    def place_body(self, centre_m: Vec3, orientation: Quaternion) -> bool:
        self._positions[:7], self._speeds[:6] = (*centre_m, *orientation), 0.0
        self._state = self._positions.tolist(), self._speeds.tolist()
        mujoco.mj_fwdPosition(self._model, self._data)
        return not self.links_on_ground()

    def place_joint(self, joint: int, angle_rad: float) -> None:
        self._positions[7 + joint], self._speeds[6 + joint] = angle_rad, 0.0

    def hold(self, centre_m: Vec3, orientation: Quaternion) -> None:
        self._data.mocap_pos[0], self._data.mocap_quat[0], self._data.eq_active[0] = centre_m, orientation, True

    def let_go(self) -> None:
        self._data.eq_active[0] = False

    def links_on_ground(self) -> set[int]:
        bodies = self._model.geom_bodyid[self._data.contact.geom].tolist()
        return {max(pair) - _BODY for pair in bodies if min(pair) == 0}

    def _mjcf(self, solids: Sequence[Solid]) -> Element:
        root, step_s = links_mjcf(self._robot.name, self._links), self._step_s
        option = SubElement(root, "option", timestep=str(step_s), gravity=f"0 0 {-GRAVITY_M_S2}")
        option.attrib.update(cone="elliptic", impratio=str(IMPEDANCE_RATIO), jacobian="dense", tolerance="1e-6")
        SubElement(option, "flag", eulerdamp="disable", autoreset="disable", island="disable")
        SubElement(root, "size", memory="2M")
        stiff = f"{2 * step_s} 1"  # as stiff as the step allows
        defaults = SubElement(root, "default")
        SubElement(defaults, "geom", solref=stiff, friction=words([self._robot.body.friction]))
        SubElement(defaults, "joint", solreflimit=stiff, armature=words([self._robot.servo.inertia_kg_m2]))
        scene, assets = SubElement(root, "worldbody"), SubElement(root, "asset")
        for index, solid in enumerate(solids):
            placed = {"pos": words(solid.position_m), "quat": words(solid.orientation), "priority": "1"}
            placed |= _shape(assets, f"ground{index}", solid.shape)
            for groups, friction in surfaces(self._robot, solid.friction):
                # Without friction a contact needs fewer dimensions, or its cone has no width and the solver fails.
                grip = {"friction": str(friction)} if friction > 1e-3 else {"condim": "1"}
                SubElement(scene, "geom", placed | grip, contype="0", conaffinity=str(groups))
        SubElement(scene, "body", name="hand", mocap="true")
        grip = {"body1": "hand", "body2": "body", "active": "false", "solref": stiff, "solimp": "0.99 0.99"}
        SubElement(SubElement(root, "equality"), "weld", grip)
        return root

    def _soften_feet(self) -> None:
        """Make MuJoCo's soft contact the foot's spring and damper, integrated by the implicit Euler rule."""
        model, step_s, stiffness_n_m = self._model, self._step_s, self._robot.foot.stiffness_n_m
        softness = 1 / (step_s * (foot_damping_n_s_m(self._robot) + step_s * stiffness_n_m))
        inverse_kg = model.body("fl_foot").invweight0[0]
        impedance = inverse_kg / (inverse_kg + softness)
        under_feet = model.geom_conaffinity == FOOT_GROUPS
        model.geom_solimp[under_feet, :2] = impedance
        model.geom_solref[under_feet] = -stiffness_n_m * softness * impedance, -impedance / step_s


def _shape(assets: Element, name: str, shape: Box | Hull | HeightField) -> dict[str, str]:
    match shape:
        case Box():
            return {"type": "box", "size": words(shape.half_size_m)}
        case Hull():
            SubElement(assets, "mesh", name=name, vertex=words(chain(*shape.corners_m)))
            return {"type": "mesh", "mesh": name}
        case HeightField((along_m, across_m), heights_m):
            rows, columns = heights_m.shape
            size_m = along_m * (rows - 1) / 2, across_m * (columns - 1) / 2, max(heights_m.max(), 1e-9), 0.1
            SubElement(assets, "hfield", name=name, nrow=str(columns), ncol=str(rows), size=words(size_m))
            return {"type": "hfield", "hfield": name}


def _about_the_centre_of_mass(links: Sequence[Link]) -> list[Link]:
    """Move the body's frame to its centre of mass, so that the free joint's state is what `body` returns."""
    body, *others = links

    def moved(point_m: Vec3) -> Vec3:
        x_m, y_m, z_m = np.subtract(point_m, body.centre_m).tolist()
        return x_m, y_m, z_m

    others = [link._replace(origin_m=moved(link.origin_m)) if link.parent == body.name else link for link in others]
    return [body._replace(centre_m=moved(body.centre_m), shape_m=moved(body.shape_m)), *others]
