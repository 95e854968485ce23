// Uses all that the light headers offer on the host. test_light.py holds it against torch itself.

std::vector<torch::Tensor> made(const torch::Tensor& x) {
    auto ints = torch::dtype(torch::kInt32).device(torch::kCPU);
    return {
        torch::zeros({2, x.size(-1)}, x.options()), torch::ones(3), at::zeros_like(x, x.options().dtype(at::kLong)),
        torch::full({2}, 7), torch::full({2}, 2.5f, torch::kFloat64), torch::full({1}, true),
        torch::full_like(x, 3), torch::ones_like(x), torch::zeros(x.sizes(), ints),
        torch::empty({}, x.dtype()).fill_(4), torch::empty_like(x).copy_(x).add_(x),
        x.new_zeros({2}), x.new_empty({1}, torch::kBool).zero_(), torch::ones({1}, x.device()),
    };
}

std::vector<at::Tensor> viewed(at::Tensor x) {
    torch::Tensor unset, moved = x.clone();
    unset = std::move(moved);
    return {
        x.t(), x.t().contiguous(), x.view({-1}), x.view(torch::kInt32), x.t().reshape({6}),
        x.permute({1, 0}), x.transpose(0, -1), x.flatten(), x.unsqueeze(0).squeeze(),
        x.unsqueeze(1).expand({2, 4, 3}), x.select(1, 2), x.narrow(1, 1, 2), x.to(torch::kDouble),
        x.to(x.options().dtype(torch::kHalf)), x.to(x.dtype()).cpu().detach(), x.t().reshape_as(x), unset,
    };
}

std::vector<int64_t> facts(torch::Tensor& x, c10::optional<torch::Tensor> y, torch::IntArrayRef sizes) {
    return {
        x.dim(), x.numel(), x.stride(0), x.strides()[1], x.sizes().back(), x.element_size(),
        x.is_contiguous(), x.is_cuda(), x.type().is_cuda(), x.device().index(), torch::Tensor().defined(),
        x.dtype() == torch::kFloat32, x.scalar_type() != at::kFloat, y.has_value(), x.sizes() == sizes,
        y ? y->item<int64_t>() : -1,
    };
}

void scale(torch::Tensor x, torch::Tensor y, int n, float factor) {
    TORCH_CHECK(x.sizes() == y.sizes(), "sizes ", x.sizes(), " of ", x.scalar_type(), " on ", x.device(), ' ', n);
    TORCH_CHECK(n >= 0);
    AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "scale", ([&] {
        for (int i = 0; i < n; ++i) y.data_ptr<scalar_t>()[i] = factor * x.data_ptr<scalar_t>()[i];
    }));
}

double extent(torch::Tensor x, int64_t dim) { return x.size(dim); }
