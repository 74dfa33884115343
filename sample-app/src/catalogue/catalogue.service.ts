import { Injectable, NotFoundException } from '@nestjs/common';
import type { Product } from './product.js';
import { SupplierService } from './supplier.service.js';

@Injectable()
export class CatalogueService {
  constructor(private readonly supplier: SupplierService) {}

  list(): Promise<Product[]> {
    return this.supplier.catalogue();
  }

  async find(id: string): Promise<Product> {
    const product = (await this.list()).find((candidate) => candidate.id === id);
    if (product === undefined) throw new NotFoundException('There is no such product.');
    return product;
  }
}
