name: frozen_lake_5x5
