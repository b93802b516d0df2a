name: half_cheetah_two_mode
