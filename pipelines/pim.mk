# Make rules from an ONNX model to its results; pim.mk(7) lists the targets and variables.
#
#     CHIP = my-chip.json
#     all: net.report
#     include $(shell pimcc --rules)

# Each stage's command, without its operand.
pim_onnx2spat = onnx2spat $(ONNX2SPATFLAGS)
pim_spatmerge = spatmerge $(if $(CHIP),--chip $(CHIP)) $(SPATMERGEFLAGS)
pim_pimcoalesce = pimcoalesce $(PIMCOALESCEFLAGS)
pim_pimemit = pimemit $(PIMEMITFLAGS)
pim_report = pimsim --timing-only $(PIMSIMFLAGS)
pim_results = pimsim $(PIMSIMFLAGS) $(addprefix -i ,$(pim_inputs))

# An input that is a bare path may have a rule of its own. NAME=FILE and FILE:ARRAY must exist already.
pim_inputs = $(or $(INPUTS),$*.npy)
pim_bare_inputs = $(foreach input,$(pim_inputs),$(if $(findstring =,$(input))$(findstring :,$(input)),,$(input)))

# The files that a command reads besides its operand. If it is wrong, its tool says so when it runs.
pim_files = $(shell pimcc --prerequisites $(firstword $1) -- $(wordlist 2,$(words $1),$1) 2>/dev/null)

# A target depends on its command's files. It is also made again when the command or the list of those files
# differs from the record in a hidden file beside it.
pim_record = $(@D)/.$(@F).options
pim_differ = $(subst x$1,,x$2)$(subst x$2,,x$1)
pim_stale = $2 $(if $(call pim_differ,$(strip $1 $2),$(strip $(file <$(pim_record)))),pim-force)
pim_needs = $(call pim_stale,$1,$(call pim_files,$1 $2))
pim_remember = @printf '%s\n' '$(subst ','\'',$1 $(call pim_files,$1 $2))' >$(pim_record)

# A run that fails can still change the time of a directory, so it must leave no record.
pim_forget = @rm -f $(pim_record)

# A target appears whole or not at all.
pim_into = >$@.partial && mv $@.partial $@ || { rm -f $@.partial; false; }

.SECONDEXPANSION:

%.spat: %.onnx $$(call pim_needs,$$(pim_onnx2spat),$$*.onnx)
	$(pim_onnx2spat) $< $(pim_into)
	$(call pim_remember,$(pim_onnx2spat),$*.onnx)

%.sched: %.spat $$(call pim_needs,$$(pim_spatmerge))
	$(pim_spatmerge) $< $(pim_into)
	$(call pim_remember,$(pim_spatmerge))

%.pim0: %.sched
	spat2pim $< $(pim_into)

%.pim1: %.pim0
	pimbuf $< $(pim_into)

%.pim2: %.pim1 $$(call pim_needs,$$(pim_pimcoalesce))
	$(pim_pimcoalesce) $< $(pim_into)
	$(call pim_remember,$(pim_pimcoalesce))

%.program: %.pim2 $$(call pim_needs,$$(pim_pimemit))
	$(pim_forget)
	$(pim_pimemit) -o $@ $< && touch $@
	$(call pim_remember,$(pim_pimemit))

%.report: %.program $$(call pim_needs,$$(pim_report))
	$(pim_report) $< $(pim_into)
	$(call pim_remember,$(pim_report))

%.results: %.program $$(pim_bare_inputs) $$(call pim_needs,$$(pim_results))
	$(pim_forget)
	$(pim_results) -o $@ $< && touch $@
	$(call pim_remember,$(pim_results))

%.graph.dot: %.spat
	pimplot graph $< $(pim_into)

%.floorplan.svg: %.program
	pimplot floorplan $< $(pim_into)

%.timeline.svg: %.program
	pimplot timeline $< $(pim_into)

%.memory.svg: %.pim2
	pimplot memory $< $(pim_into)

.PHONY: pim-force
.PRECIOUS: %.spat %.sched %.pim0 %.pim1 %.pim2 %.program
