name: half_cheetah
