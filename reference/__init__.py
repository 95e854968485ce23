"""What the catalogue's challenges share: attention in torch, and the inputs that test it.

The mathematics    problem, masks, arithmetic, forward, backward, decay, faults
For the judge      ways, backward_ways, pytorch (the baselines)
The tests          inputs, cases, flash

None of the ways decides an expected value: each challenge's own `reference_impl` does. They are
the evidence that its tests can be passed, and that they catch what they should.
"""
