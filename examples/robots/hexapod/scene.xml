<mujoco model="hexapod on a floor">
  <include file="hexapod.xml"/>
  <option timestep="0.01" integrator="implicitfast"/>

  <asset>
    <texture name="tiles" type="2d" builtin="checker" rgb1="0.85 0.8 0.7" rgb2="0.75 0.69 0.58" width="64" height="64"/>
    <material name="tiles" texture="tiles" texuniform="true" texrepeat="4 4"/>
  </asset>

  <worldbody>
    <light pos="0 0 3" directional="true"/>
    <geom name="floor" type="plane" size="0 0 0.5" material="tiles"/>
  </worldbody>
</mujoco>
