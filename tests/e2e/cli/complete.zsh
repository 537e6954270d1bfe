# complete.zsh FOLDER LINE...: prints what Tab offers after each line, in an interactive zsh that
# has the completions of that folder.
zmodload zsh/zpty
export COMPLETIONS=$1 OFFERS=$(mktemp)
shift

set_up() {
	fpath=($COMPLETIONS $fpath)
	autoload -U compinit && compinit -u -D
	compadd() {
		local -a matches
		if [[ ${@[1,(i)(-|--)]} != *-(O|A|D)\ * ]]; then
			builtin compadd -O matches "$@"
			print -rn -- " $matches" >>$OFFERS
		fi
		builtin compadd "$@"
	}
	offer() {
		zle complete-word
		print >>$OFFERS
		BUFFER=
	}
	zle -N offer
	bindkey '^I' offer
	unsetopt auto_list auto_menu
}
export SET_UP=$functions[set_up]

zpty shell zsh -f -i
zpty -w shell 'eval $SET_UP'
for line; do
	zpty -wn shell "$line"$'\t'
done
zpty -w shell exit
zpty -r shell >/dev/null
cat $OFFERS
rm $OFFERS
