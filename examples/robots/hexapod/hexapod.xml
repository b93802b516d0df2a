<!-- A 2 kg insect with sprung legs, and twelve motors whose controls are torques in N m. -->
<mujoco model="hexapod">
  <compiler meshdir="meshes"/>

  <default>
    <default class="hexapod">
      <joint damping="0.12" armature="0.004"/>
      <geom type="capsule" conaffinity="0" rgba="0.2 0.25 0.22 1"/>
      <default class="swing">
        <joint axis="0 0 1" range="-35 35" stiffness="0.5"/>
        <motor ctrlrange="-0.9 0.9"/>
      </default>
      <default class="lift">
        <joint axis="0 1 0" range="-35 25" stiffness="2" springref="10"/>
        <motor ctrlrange="-1.5 0.9"/>
      </default>
      <default class="thigh"><geom fromto="0 0 0 0.1 0 0.02" size="0.012" mass="0.05" contype="0"/></default>
      <default class="shin"><geom fromto="0.1 0 0.02 0.14 0 -0.11" size="0.01" mass="0.04"/></default>
    </default>
  </default>

  <asset>
    <mesh name="shell" file="shell.obj"/>
  </asset>

  <worldbody>
    <body name="thorax" pos="0 0 0.12" childclass="hexapod">
      <freejoint/>
      <geom name="shell" type="mesh" mesh="shell" mass="1.5" rgba="0.2 0.6 0.4 1"/>
      <body name="left_front_thigh" pos="0.129 0.084 0" euler="0 0 65">
        <joint name="left_front_swing" class="swing"/>
        <joint name="left_front_lift" class="lift"/>
        <geom class="thigh"/>
        <geom name="left_front" class="shin"/>
      </body>
      <body name="left_middle_thigh" pos="0.0 0.11 0" euler="0 0 90">
        <joint name="left_middle_swing" class="swing"/>
        <joint name="left_middle_lift" class="lift"/>
        <geom class="thigh"/>
        <geom name="left_middle" class="shin"/>
      </body>
      <body name="left_back_thigh" pos="-0.129 0.084 0" euler="0 0 115">
        <joint name="left_back_swing" class="swing"/>
        <joint name="left_back_lift" class="lift"/>
        <geom class="thigh"/>
        <geom name="left_back" class="shin"/>
      </body>
      <body name="right_front_thigh" pos="0.129 -0.084 0" euler="0 0 -65">
        <joint name="right_front_swing" class="swing"/>
        <joint name="right_front_lift" class="lift"/>
        <geom class="thigh"/>
        <geom name="right_front" class="shin"/>
      </body>
      <body name="right_middle_thigh" pos="0.0 -0.11 0" euler="0 0 -90">
        <joint name="right_middle_swing" class="swing"/>
        <joint name="right_middle_lift" class="lift"/>
        <geom class="thigh"/>
        <geom name="right_middle" class="shin"/>
      </body>
      <body name="right_back_thigh" pos="-0.129 -0.084 0" euler="0 0 -115">
        <joint name="right_back_swing" class="swing"/>
        <joint name="right_back_lift" class="lift"/>
        <geom class="thigh"/>
        <geom name="right_back" class="shin"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="left_front_swing" joint="left_front_swing" class="swing"/>
    <motor name="left_front_lift" joint="left_front_lift" class="lift"/>
    <motor name="left_middle_swing" joint="left_middle_swing" class="swing"/>
    <motor name="left_middle_lift" joint="left_middle_lift" class="lift"/>
    <motor name="left_back_swing" joint="left_back_swing" class="swing"/>
    <motor name="left_back_lift" joint="left_back_lift" class="lift"/>
    <motor name="right_front_swing" joint="right_front_swing" class="swing"/>
    <motor name="right_front_lift" joint="right_front_lift" class="lift"/>
    <motor name="right_middle_swing" joint="right_middle_swing" class="swing"/>
    <motor name="right_middle_lift" joint="right_middle_lift" class="lift"/>
    <motor name="right_back_swing" joint="right_back_swing" class="swing"/>
    <motor name="right_back_lift" joint="right_back_lift" class="lift"/>
  </actuator>
</mujoco>
