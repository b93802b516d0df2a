name: frozen_lake_8x8
