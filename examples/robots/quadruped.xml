<!-- A 5 kg dog with twelve position servos. The file has no floor, so lit_qd adds one. -->
<mujoco model="quadruped">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast"/>

  <default>
    <joint axis="0 1 0" damping="0.3" armature="0.01"/>
    <geom type="capsule" conaffinity="0" friction="0.9" rgba="0.25 0.28 0.33 1"/>
    <position kp="20" kv="0.3" forcerange="-5 5" inheritrange="1"/>
    <default class="roll"><joint axis="1 0 0" range="-0.3 0.3"/></default>
    <default class="hip"><joint range="0 1.4"/></default>
    <default class="knee"><joint range="-2.1 -0.7"/></default>
    <default class="thigh"><geom fromto="0 0 0 0 0 -0.13" size="0.02" mass="0.3"/></default>
    <default class="shin"><geom fromto="0 0 0 0 0 -0.11" size="0.012" mass="0.1"/></default>
    <default class="foot"><geom type="sphere" pos="0 0 -0.13" size="0.02" mass="0.05" rgba="0.1 0.1 0.1 1"/></default>
  </default>

  <worldbody>
    <body name="trunk" pos="0 0 0.28">
      <freejoint/>
      <geom name="trunk" type="box" size="0.19 0.07 0.035" mass="3" rgba="0.91 0.45 0.12 1"/>
      <geom name="head" type="box" pos="0.21 0 0.03" size="0.04 0.04 0.025" mass="0.2" rgba="0.91 0.45 0.12 1"/>
      <body name="front_left_thigh" pos="0.16 0.09 0">
        <joint name="front_left_roll" class="roll"/>
        <joint name="front_left_hip" class="hip"/>
        <geom class="thigh"/>
        <body name="front_left_shin" pos="0 0 -0.13">
          <joint name="front_left_knee" class="knee"/>
          <geom class="shin"/>
          <geom name="front_left" class="foot"/>
        </body>
      </body>
      <body name="front_right_thigh" pos="0.16 -0.09 0">
        <joint name="front_right_roll" class="roll"/>
        <joint name="front_right_hip" class="hip"/>
        <geom class="thigh"/>
        <body name="front_right_shin" pos="0 0 -0.13">
          <joint name="front_right_knee" class="knee"/>
          <geom class="shin"/>
          <geom name="front_right" class="foot"/>
        </body>
      </body>
      <body name="back_left_thigh" pos="-0.16 0.09 0">
        <joint name="back_left_roll" class="roll"/>
        <joint name="back_left_hip" class="hip"/>
        <geom class="thigh"/>
        <body name="back_left_shin" pos="0 0 -0.13">
          <joint name="back_left_knee" class="knee"/>
          <geom class="shin"/>
          <geom name="back_left" class="foot"/>
        </body>
      </body>
      <body name="back_right_thigh" pos="-0.16 -0.09 0">
        <joint name="back_right_roll" class="roll"/>
        <joint name="back_right_hip" class="hip"/>
        <geom class="thigh"/>
        <body name="back_right_shin" pos="0 0 -0.13">
          <joint name="back_right_knee" class="knee"/>
          <geom class="shin"/>
          <geom name="back_right" class="foot"/>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position name="front_left_roll" joint="front_left_roll" class="roll"/>
    <position name="front_left_hip" joint="front_left_hip" class="hip"/>
    <position name="front_left_knee" joint="front_left_knee" class="knee"/>
    <position name="front_right_roll" joint="front_right_roll" class="roll"/>
    <position name="front_right_hip" joint="front_right_hip" class="hip"/>
    <position name="front_right_knee" joint="front_right_knee" class="knee"/>
    <position name="back_left_roll" joint="back_left_roll" class="roll"/>
    <position name="back_left_hip" joint="back_left_hip" class="hip"/>
    <position name="back_left_knee" joint="back_left_knee" class="knee"/>
    <position name="back_right_roll" joint="back_right_roll" class="roll"/>
    <position name="back_right_hip" joint="back_right_hip" class="hip"/>
    <position name="back_right_knee" joint="back_right_knee" class="knee"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.219  1 0 0 0  0 0.7 -1.4  0 0.7 -1.4  0 0.7 -1.4  0 0.7 -1.4"/>
  </keyframe>
</mujoco>
