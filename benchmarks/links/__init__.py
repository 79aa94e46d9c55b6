"""Link prediction and edge targets, beside peers that get the same split and the same pairs.

python -m benchmarks.links                  # runs what results.jsonl lacks, and prints the table
python -m benchmarks.links --rows usair ns
"""
