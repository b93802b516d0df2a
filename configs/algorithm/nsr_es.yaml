name: nsr_es
