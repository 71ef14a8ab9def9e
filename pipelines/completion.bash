# Bash completion for every tool of pimutils. Each tool's --complete lists the words that may follow another.

_pimutils() {
    local tool=$1 word=$2 previous=$3 words
    ((COMP_CWORD > 1)) || previous=''
    case $previous in
    --chip) words=$(spatmerge --chips | cut -d' ' -f1) ;;
    --device) words=$(pimsim --devices | cut -d' ' -f1) ;;
    *) words=$("$tool" --complete "$previous" 2>/dev/null) ;;
    esac
    # Options are offered only after a dash, so that file names still complete.
    [[ $word == -* ]] || words=$(grep -v '^-' <<<"$words")
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _pimutils onnx2spat spatmerge spat2pim pimbuf pimcoalesce pimemit pimsim spatrun pimcmp \
    pimchip pimconvert pimcat pimdis pimstat pimplot pimcc pimsweep pimwidths pimgrid
