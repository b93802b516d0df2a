<!-- A 9 kg runner in a vertical plane, with a bending spine. Its actuators respond with a lag, and one pulls a tendon. -->
<mujoco model="bounder">
  <option timestep="0.01" integrator="implicitfast"/>

  <default>
    <joint axis="0 1 0" damping="1" armature="0.03" stiffness="25"/>
    <geom type="capsule" size="0.025" conaffinity="0" friction="0.8" rgba="0.25 0.3 0.45 1"/>
    <general dyntype="filterexact" dynprm="0.02" ctrlrange="-1 1"/>
    <default class="base"><joint damping="0" armature="0" stiffness="0"/></default>
    <default class="trunk"><geom size="0.06" mass="3" rgba="0.3 0.5 0.85 1"/></default>
  </default>

  <worldbody>
    <body name="chest" pos="0 0 0.37">
      <joint name="x" class="base" type="slide" axis="1 0 0"/>
      <joint name="z" class="base" type="slide" axis="0 0 1"/>
      <joint name="pitch" class="base"/>
      <geom class="trunk" fromto="0 0 0 0.3 0 0"/>
      <geom class="trunk" fromto="0.34 0 0.05 0.42 0 0.06" size="0.04" mass="0.4"/>
      <body name="arm" pos="0.3 0 0">
        <joint name="shoulder" range="-55 55"/>
        <geom fromto="0 0 0 -0.07 0 -0.17" mass="0.5"/>
        <body name="forearm" pos="-0.07 0 -0.17">
          <joint name="elbow" range="-60 35" stiffness="18"/>
          <geom name="front_foot" fromto="0 0 0 0.07 0 -0.17" mass="0.3"/>
        </body>
      </body>
      <body name="pelvis">
        <joint name="spine" range="-25 25" stiffness="90" damping="3"/>
        <geom class="trunk" fromto="0 0 0 -0.3 0 0"/>
        <body name="thigh" pos="-0.3 0 0">
          <joint name="hip" range="-55 55"/>
          <geom fromto="0 0 0 0.08 0 -0.13" mass="0.6"/>
          <body name="shin" pos="0.08 0 -0.13">
            <joint name="knee" range="-40 45"/>
            <geom fromto="0 0 0 -0.12 0 -0.1" mass="0.3"/>
            <body name="paw" pos="-0.12 0 -0.1">
              <joint name="ankle" range="-45 40" stiffness="18"/>
              <geom name="back_foot" fromto="0 0 0 0.04 0 -0.11" mass="0.2"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <tendon>
    <fixed name="achilles">
      <joint joint="ankle" coef="1"/>
      <joint joint="knee" coef="-0.5"/>
    </fixed>
  </tendon>

  <actuator>
    <general name="shoulder" joint="shoulder" gainprm="18"/>
    <general name="elbow" joint="elbow" gainprm="12"/>
    <general name="spine" joint="spine" gainprm="30"/>
    <general name="hip" joint="hip" gainprm="20"/>
    <general name="knee" joint="knee" gainprm="14"/>
    <general name="achilles" tendon="achilles" gainprm="10"/>
  </actuator>
</mujoco>
