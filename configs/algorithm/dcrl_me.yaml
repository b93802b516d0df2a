name: dcrl_me
