name: frozen_lake_4x4
