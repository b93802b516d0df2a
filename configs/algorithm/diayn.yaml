name: diayn
