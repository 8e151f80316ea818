// Metalium's object interface to the NoC. A transfer names two objects, and for each, where in it to start.
#pragma once

#include <api/dataflow/dataflow_api.h>
#include <dojix/dataflow/options.h>

// A specialisation makes its type an end of transfers. It has `src_addr`, `dst_addr` or `dst_addr_mcast`, each a
// template on a `Noc::AddressType`, and the type of each one's arguments.
template <typename T>
struct noc_traits_t {
  static_assert(sizeof(T) == 0, "this type cannot be an end of a transfer. For a tensor, include api/tensor/noc_traits.h");
};

// Whether `async_write_zeros` may fill it.
template <typename T>
inline constexpr bool noc_zero_l1_endpoint_v = false;

template <typename T>
inline constexpr bool is_scratchpad_v = false;

class Noc : public dojix::NocModes {
  template <typename T>
  using From = typename noc_traits_t<T>::src_args_type;
  template <typename T>
  using To = typename noc_traits_t<T>::dst_args_type;
  template <typename T>
  using Across = typename noc_traits_t<T>::dst_args_mcast_type;

 public:
  enum class AddressType { NOC, LOCAL_L1 };
  static constexpr uint32_t INVALID_TXN_ID = ~0u;

  constexpr Noc() = default;
  constexpr explicit Noc(uint8_t noc) : noc_(noc) {}
  DOJIX_INLINE constexpr uint8_t get_noc_id() const { return noc_; }
  bool is_local_bank(uint32_t x, uint32_t y) const { return noc_address_backend::is_local_coordinate(x, y, noc_); }
  bool is_local_addr(uint64_t address) const { return noc_address_backend::is_local(address, noc_); }

  // For `options`, see dojix/dataflow/options.h.
  template <auto... options, typename Src, typename Dst>
  DOJIX_INLINE void async_read(const Src& src, const Dst& dst, uint32_t size, const From<Src>& from, const To<Dst>& to,
                               const NocOptVals& values = {}) const {
    using Chosen = dojix::Chosen<options...>;
    if constexpr (Chosen::has_id) noc_async_read_set_trid(values.trid, noc_);
    dojix::unicast<dojix::NocOp::READ, dojix::one_packet_if(Chosen::one_packet)>(noc_, remote_source(src, from),
                                                                                 local_target(dst, to), size);
  }

  template <auto... options, typename Src, typename Dst>
  DOJIX_INLINE void async_write(const Src& src, const Dst& dst, uint32_t size, const From<Src>& from, const To<Dst>& to,
                                const NocOptVals& values = {}) const {
    using Chosen = dojix::Chosen<options...>;
    if constexpr (Chosen::has_id) noc_async_write_set_trid(values.trid, noc_);
    // Bytes that are within one of a tensor's pages need no other check of their bounds.
    if constexpr (requires { dst.has_bytes(to.page_id, to.offset_bytes, size); }) {
      if (dst.has_bytes(to.page_id, to.offset_bytes, size)) [[likely]] {
        return dojix::unchecked_unicast<dojix::NocOp::WRITE, Chosen::flags>(noc_, remote_target(dst, to), local_source(src, from),
                                                                            size, Chosen::vc(values));
      }
    }
    dojix::unicast<dojix::NocOp::WRITE, Chosen::flags>(noc_, remote_target(dst, to), local_source(src, from), size,
                                                       Chosen::vc(values));
  }

  // A card splits a multicast that includes its sender whatever `max_page_size` is.
  template <auto... options, typename Src, typename Dst>
  DOJIX_INLINE void async_write_multicast(const Src& src, const Dst& dst, uint32_t size, uint32_t num_dests,
                                          const From<Src>& from, const Across<Dst>& to, bool linked = false,
                                          uint32_t /*trid*/ = 0) const {
    using Chosen = dojix::Chosen<options...>;
    static_assert(!Chosen::has_id && !Chosen::posted, "a Noc's multicast has no transaction id, and is never posted");
    const uint64_t rectangle = noc_traits_t<Dst>::template dst_addr_mcast<AddressType::NOC>(dst, *this, to);
    dojix::multicast<dojix::NocOp::WRITE, Chosen::loopback, Chosen::loopback ? 0 : Chosen::flags>(
        noc_, rectangle, local_source(src, from), size, num_dests, linked);
  }

  // In these four, the size is the state's if `max_page_size` is at most one packet, and otherwise each transfer's.
  template <auto... options, typename Src>
  DOJIX_INLINE void set_async_read_state(const Src& src, uint32_t size, const From<Src>& from,
                                         const NocOptVals& values = {}) const {
    using Chosen = dojix::Chosen<options...>;
    ncrisc_noc_read_set_state<noc_mode, Chosen::one_packet>(noc_, read_cmd_buf, remote_source(src, from), size);
    if constexpr (Chosen::has_id) noc_async_read_set_trid(values.trid, noc_);
  }

  // As on a card, the read has the id that was last set, and not the one in `values`.
  template <auto... options, typename Src, typename Dst>
  DOJIX_INLINE void async_read_with_state(const Src& src, const Dst& dst, uint32_t size, const From<Src>& from,
                                          const To<Dst>& to, const NocOptVals& /*values*/ = {}) const {
    using Chosen = dojix::Chosen<options...>;
    static_assert(Chosen::one_packet || !Chosen::has_id, "with state, TXN_ID needs a max_page_size of at most one packet");
    dojix::send_with_state<dojix::NocOp::READ, Chosen::one_packet>(noc_, read_cmd_buf, remote_source(src, from),
                                                                   local_target(dst, to), size);
  }

  template <auto... options, typename Dst>
  DOJIX_INLINE void set_async_write_state(const Dst& dst, uint32_t size, const To<Dst>& to, const NocOptVals& = {}) const {
    using Chosen = dojix::Chosen<options...>;
    static_assert(!Chosen::has_id, "a Noc's write with state takes no transaction id: use async_write");
    dojix::set_write_state<Chosen::posted, Chosen::one_packet>(noc_, write_cmd_buf, remote_target(dst, to), size);
  }

  template <auto... options, typename Src, typename Dst>
  DOJIX_INLINE void async_write_with_state(const Src& src, const Dst& dst, uint32_t size, const From<Src>& from,
                                           const To<Dst>& to, const NocOptVals& = {}) const {
    using Chosen = dojix::Chosen<options...>;
    static_assert(!Chosen::has_id, "a Noc's write with state takes no transaction id: use async_write");
    dojix::send_with_state<dojix::NocOp::WRITE, Chosen::one_packet, Chosen::flags>(
        noc_, write_cmd_buf, remote_target(dst, to), local_source(src, from), size);
  }

  template <auto... options, typename Dst>
  DOJIX_INLINE void inline_dw_write(const Dst& dst, uint32_t value, const To<Dst>& to, uint8_t byte_enables = 0xF,
                                    const NocOptVals& values = {}) const {
    using Chosen = dojix::Chosen<options...>;
    static_assert(!Chosen::has_id, "an inline write takes no transaction id");
    noc_inline_dw_write<InlineWriteDst::L1, Chosen::posted>(remote_target(dst, to), value, byte_enables, noc_,
                                                            Chosen::vc(values));
  }

  template <auto... options>
  DOJIX_INLINE void async_read_barrier(const NocOptVals& values = {}) const {
    if constexpr (dojix::Chosen<options...>::has_id) return noc_async_read_barrier_with_trid(values.trid, noc_);
    noc_async_read_barrier(noc_);
  }

  template <auto... options>
  DOJIX_INLINE void async_write_barrier(const NocOptVals& values = {}) const {
    if constexpr (dojix::Chosen<options...>::has_id) return noc_async_write_barrier_with_trid(values.trid, noc_);
    noc_async_write_barrier(noc_);
  }

  template <auto... options>
  DOJIX_INLINE void async_writes_flushed(const NocOptVals& values = {}) const {
    using Chosen = dojix::Chosen<options...>;
    static_assert(!(Chosen::posted && Chosen::has_id), "a flush of posted writes takes no transaction id");
    if constexpr (Chosen::has_id) return noc_async_write_flushed_with_trid(values.trid, noc_);
    dojix::local_call<dojix::NocOp::WRITES_FLUSHED, dojix::posted_if(Chosen::posted)>(noc_);
  }

  DOJIX_INLINE void async_atomic_barrier() const { noc_async_atomic_barrier(noc_); }
  DOJIX_INLINE void async_full_barrier() const { noc_async_full_barrier(noc_); }
  DOJIX_INLINE bool is_read_trid_flushed(uint32_t trid) const { return ncrisc_noc_read_with_transaction_id_flushed(noc_, trid); }

  // As on a card, these are reads of this core's zeros, so they take over the read state.
  template <typename Dst>
  DOJIX_INLINE void async_write_zeros(const Dst& dst, uint32_t size, const To<Dst>& to = {}) const {
    static_assert(noc_zero_l1_endpoint_v<Dst>, "this is not in local L1. To zero a page of DRAM, also pass some zeros");
    const uint32_t start = local_target(dst, to);
#pragma nounroll
    for (uint32_t done = 0; done < size; done += MEM_ZEROS_SIZE) {
      noc_async_read(get_noc_addr(MEM_ZEROS_BASE), start + done, std::min<uint32_t>(size - done, MEM_ZEROS_SIZE), noc_);
    }
  }

  // `zeros` must hold `size` of them, or a packet's worth if that is less.
  template <typename Tensor, typename Zeros>
  DOJIX_INLINE void async_write_zeros(const Tensor& tensor, uint32_t size, const To<Tensor>& to, const Zeros& zeros) const {
    static_assert(Tensor::DSpec::is_dram && noc_zero_l1_endpoint_v<Zeros>, "this form copies zeros from local L1 to DRAM");
    const uint64_t start = remote_target(tensor, to);
    const uint32_t from = local_source(zeros, {});
#pragma nounroll
    for (uint32_t done = 0; done < size; done += NOC_MAX_BURST_SIZE) {
      noc_async_write(from, start + done, std::min<uint32_t>(size - done, NOC_MAX_BURST_SIZE), noc_);
    }
  }

  DOJIX_INLINE void write_zeros_l1_barrier() const { noc_async_read_barrier(noc_); }
  DOJIX_INLINE void write_zeros_dram_barrier() const { noc_async_write_barrier(noc_); }

  // v0.67 passes a virtual channel and a transaction id as numbers.
#define DOJIX_BY_NUMBERS(name)                                                                                      \
  template <auto... options, typename Src, typename Dst, dojix::Number Channel>                                     \
  DOJIX_INLINE void name(const Src& src, const Dst& dst, uint32_t size, const From<Src>& from, const To<Dst>& to,   \
                         Channel vc, uint32_t trid = 0) const {                                                     \
    name<options..., NocOptions::CUSTOM_VC>(src, dst, size, from, to, NocOptVals{uint32_t(vc), trid});              \
  }
  DOJIX_BY_NUMBERS(async_read)
  DOJIX_BY_NUMBERS(async_write)
  DOJIX_BY_NUMBERS(async_read_with_state)
  DOJIX_BY_NUMBERS(async_write_with_state)
#undef DOJIX_BY_NUMBERS

#define DOJIX_BY_NUMBER(name)                                      \
  template <auto... options, dojix::Number Id>                     \
  DOJIX_INLINE void name(Id trid) const {                          \
    name<options...>(NocOptVals{.trid = uint32_t(trid)});          \
  }
  DOJIX_BY_NUMBER(async_read_barrier)
  DOJIX_BY_NUMBER(async_write_barrier)
  DOJIX_BY_NUMBER(async_writes_flushed)
#undef DOJIX_BY_NUMBER

  template <auto... options, typename Src, dojix::Number Channel>
  DOJIX_INLINE void set_async_read_state(const Src& src, uint32_t size, const From<Src>& from, Channel) const {
    set_async_read_state<options...>(src, size, from);
  }

  template <auto... options, typename Dst, dojix::Number Channel>
  DOJIX_INLINE void set_async_write_state(const Dst& dst, uint32_t size, const To<Dst>& to, Channel) const {
    set_async_write_state<options...>(dst, size, to);
  }

  template <auto... options, typename Dst, dojix::Number Channel>
  DOJIX_INLINE void inline_dw_write(const Dst& dst, uint32_t value, const To<Dst>& to, uint8_t byte_enables, Channel vc,
                                    uint32_t /*trid*/ = 0) const {
    inline_dw_write<options..., NocOptions::CUSTOM_VC>(dst, value, to, byte_enables, NocOptVals{uint32_t(vc)});
  }

 private:
#define DOJIX_END(Address, name, Arguments, function, type)                                    \
  template <typename T>                                                                        \
  DOJIX_INLINE Address name(const T& object, const Arguments<T>& arguments) const {            \
    return noc_traits_t<T>::template function<AddressType::type>(object, *this, arguments);    \
  }
  DOJIX_END(uint32_t, local_source, From, src_addr, LOCAL_L1)
  DOJIX_END(uint64_t, remote_source, From, src_addr, NOC)
  DOJIX_END(uint32_t, local_target, To, dst_addr, LOCAL_L1)
  DOJIX_END(uint64_t, remote_target, To, dst_addr, NOC)
#undef DOJIX_END

  uint8_t noc_ = noc_index;
};

#include <dojix/dataflow/traits.h>
