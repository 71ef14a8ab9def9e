# A worked study of one chip, which pimutils-tutorial(7) follows. It runs in a folder that also holds a model,
# its inputs and their labels, and makes a table and four figures.

MODEL = model.onnx
LABELLED = -i images.npy --labels labels.npy
MINE = mine.json
RIVALS = isaac puma
LIMITS = --where 'area_mm2<3' --where 'top1_pct>98'
BUDGET = 60

DATA = $(MODEL) $(filter-out -%,$(LABELLED))
PROGRAMS = mine.program $(RIVALS:=.program)

all: chips.tex energy.svg area.svg adc.svg search.svg

# ---- The chip against the built-in ones

mine.program: $(MODEL) $(MINE) Makefile
	pimcc --chip $(MINE) -o $@ $(MODEL) && touch $@

%.program: $(MODEL) Makefile
	pimcc --chip $* -o $@ $(MODEL) && touch $@

energy.svg area.svg: %.svg: $(PROGRAMS)
	pimplot $* --percent -o $@ $^

chips.tsv: $(MODEL) $(MINE) Makefile
	pimsweep --restart -o chips -v chip=$$(echo $(MINE) $(RIVALS) | tr ' ' ,) $(MODEL) >$@

chips.tex: chips.tsv
	pimstat table -f latex --digits 3 -c chip,area_mm2,latency_us,energy_uj,tops_per_w $< >$@

# ---- How many bits the ADCs need

adc.tsv: $(DATA) $(MINE) Makefile
	pimsweep --restart -o adc --chip $(MINE) -v adc_resolution=2,3,4,5,6 -v device=rram,pcm \
		-v cell_precision=2,4 --trials 5 $(LABELLED) $(MODEL) >$@

adc.svg: adc.tsv
	pimplot chart -x adc_resolution -y top1_pct --by device --marker cell_precision --lines -o $@ $<

# ---- The fastest design within the limits

search.tsv: $(DATA) $(MINE) Makefile
	pimsweep --restart -o search --chip $(MINE) -v core-count=2,4,6,8,12,16 -v crossbar-count=4,8,16,32 \
		-v crossbar-size=32,64,128 -v adc_count=4,16,32 -v adc_resolution=2,3,4,6 --device rram --trials 3 \
		$(LIMITS) --best latency_us --budget $(BUDGET) --pareto area_mm2,latency_us $(LABELLED) $(MODEL) >$@

search.svg: search.tsv
	pimplot chart -x area_mm2 -y latency_us --by crossbar-size --log-y -o $@ $<

.PHONY: all
.DELETE_ON_ERROR:
