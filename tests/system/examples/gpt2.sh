#!/usr/bin/env bash
# A tiny model with random weights against plain C++, and what is said of a damaged folder: gpt2.sh PYTHON PROGRAM
python=$1 gpt2=$2
here=$(cd "$(dirname "$0")" && pwd)
source "$here/../../support/prints.sh"

"$python" "$here/../../../examples/gpt2/generate.py" tiny --n_layer 2 --n_head 2 --n_embd 24 --n_positions 40 --vocab_size 301
"$here/on_each_device.sh" "$gpt2" --model tiny --prompt 'a cat' --tokens 3 --batch 2
run() { "$gpt2" --model "$@"; }
prints '*agrees with plain C++*' run tiny --prompt 'a cat' --tokens 3 --type bfloat16 --check
prints $'*\nthé the a 字*1 x 10 tokens of the prompt*' run tiny --prompt 'thé the a 字' --tokens 1
prints '*not in UTF-8*' run tiny --prompt $'caf\xe9'
prints '*has 2 tokens*allows 40*' run tiny --prompt 'the a' --tokens 39
prints '*Cannot read missing/vocab.json*' run missing

damaged() {
    rm -rf copy && cp -r tiny copy && (cd copy && "$@")
    run copy --prompt 'the a' --tokens 1
}
prints '*1 x 2 tokens of the prompt*' damaged sed -i 's/$/\r/' merges.txt
prints '*does not hold all of h.1.mlp.c_proj.bias*' damaged truncate -s -1 model.safetensors
prints '*is no safetensors file*' damaged cp merges.txt model.safetensors
prints '*lacks h.2.ln_1.weight*' damaged sed -i 's/"n_layer": 2/"n_layer": 3/' config.json
prints '*wte.weight has the shape*' damaged sed -i 's/"n_embd": 24/"n_embd": 48/' config.json
prints '*config.json is no JSON*' damaged truncate -s 9 config.json
