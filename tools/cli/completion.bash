# shellcheck shell=bash
# Bash completion for cutrace. The command writes its verbs and options into the case below.

_cutrace() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} verb='' flags='' i
  local offer=()
  ((COMP_CWORD < 2)) || verb=${COMP_WORDS[1]}
  # Bash splits --format=json into three words.
  if [[ $word == = ]]; then
    word=''
  elif [[ $before == = ]]; then
    before=${COMP_WORDS[COMP_CWORD - 2]}
  fi
  case "$verb $before" in
    # @VERBS@
  esac
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    if ((i + 1 == COMP_CWORD)); then offer=(-c); else offer=(-f); fi
    break
  done
  if ((${#offer[@]} == 0)); then
    case $verb:$word in
      *:-*) offer=(-W "$flags") ;;
      run:* | counters:* | lines:*) offer=(-c) ;;
      top:* | attach:*) offer=(-W "$(pgrep -u "$UID" 2>/dev/null)") ;;
      *) offer=(-o plusdirs -f -X '!*.cutrace*') ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen "${offer[@]}" -- "$word")
}

complete -o filenames -F _cutrace cutrace
