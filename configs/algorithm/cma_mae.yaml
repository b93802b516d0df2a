name: cma_mae
