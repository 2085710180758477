# Runs a compiler's command, first removing the precompiled header that it is about to write.
#
# ccache would take the old one for an input, and miss. No two compilations of a header give the same bytes, so every
# file that uses the new one would then miss too.
for word; do
  case $word in *.gch | *.pch) rm -f -- "$word" ;; esac
done
exec "$@"
