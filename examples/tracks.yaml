# 200 kb of real dm6 sequence around eve, with simulated tracks. Paths are relative to this file.
genome: dm6_eve.fa.gz
tracks:
  - {name: simulated_atac, path: simulated_atac.bw, assay: atac}
  - {name: simulated_H3K27ac, path: simulated_H3K27ac.bw, assay: H3K27ac}
  - {name: simulated_H3K4me1, path: simulated_H3K4me1.bw, assay: H3K4me1}
