datasets: {name: other.tsv, label: turkish}
language: tr
embedders: vectors.txt
compositions: sum
