$(eval $(call link_program,$(OUT)/bench/decision,$(OUT)/obj/bench/decision.o))
-include $(OUT)/obj/bench/decision.d

.PHONY: bench-decision
bench-decision: $(OUT)/bench/decision ## Time a decision among 10 and 100,000 rules; fails above 2x
	@$<
